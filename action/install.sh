#!/bin/bash
# Downloads the release that has this checkout's version, checks its hash, and puts it in
# $RUNNER_TEMP/panicle.
set -euo pipefail

case "$RUNNER_OS $RUNNER_ARCH" in
    "Linux X64") target=x86_64-unknown-linux-gnu ;;
    "Linux ARM64") target=aarch64-unknown-linux-gnu ;;
    "macOS X64") target=x86_64-apple-darwin ;;
    "macOS ARM64") target=aarch64-apple-darwin ;;
    *)
        echo "::error::panicle has no release for $RUNNER_OS on $RUNNER_ARCH."
        exit 1
        ;;
esac
version=$(sed -n '/^version = /{s/.*"\(.*\)"/\1/p;q;}' "$GITHUB_ACTION_PATH/Cargo.toml")
name=panicle-$target-v$version
release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version

cd "$(mktemp -d "$RUNNER_TEMP/download.XXXXXX")"
for file in SHA256SUMS "$name.tar.gz"; do
    if ! curl --fail --silent --show-error --location --retry 3 --output "$file" "$release/$file"; then
        echo "::error::Cannot download $release/$file."
        exit 1
    fi
done
expected=$(awk -v file="$name.tar.gz" '$2 == file || $2 == "*" file { print $1 }' SHA256SUMS)
actual=$(openssl dgst -sha256 -r "$name.tar.gz" | cut -d ' ' -f 1)
if [ "$expected" != "$actual" ]; then
    echo "::error::$name.tar.gz does not have the hash that SHA256SUMS gives."
    exit 1
fi
tar -xzf "$name.tar.gz"
mv "$name/panicle" "$RUNNER_TEMP/panicle"
echo "version=$version" >>"$GITHUB_OUTPUT"
