//! As much of protobuf's wire format as OTLP's logs need.

use super::batch::BatchError;

#[derive(Clone, Copy)]
pub(super) enum Wire<'a> {
    /// A varint, or a fixed number of either size.
    Number(u64),
    /// A string, or a message.
    Bytes(&'a [u8]),
}

/// A message's fields, each with its number. It ends after the first error.
pub(super) fn fields(
    mut message: &[u8],
) -> impl Iterator<Item = Result<(u64, Wire<'_>), BatchError>> {
    std::iter::from_fn(move || {
        if message.is_empty() {
            return None;
        }
        let field = take_field(&mut message);
        if field.is_none() {
            message = &[];
        }
        Some(field.ok_or_else(|| BatchError::Malformed("it is cut off, or is not protobuf".into())))
    })
}

/// The messages in one repeated field.
pub(super) fn messages(
    message: &[u8],
    wanted: u64,
) -> impl Iterator<Item = Result<&[u8], BatchError>> {
    fields(message).filter_map(move |field| match field {
        Ok((number, Wire::Bytes(bytes))) if number == wanted => Some(Ok(bytes)),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    })
}

fn take_field<'a>(input: &mut &'a [u8]) -> Option<(u64, Wire<'a>)> {
    let tag = take_varint(input)?;
    let fixed = |bytes: &[u8]| {
        Wire::Number(
            bytes
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | u64::from(byte)),
        )
    };
    let value = match tag & 7 {
        0 => Wire::Number(take_varint(input)?),
        1 => fixed(input.split_off(..8)?),
        2 => {
            let length = usize::try_from(take_varint(input)?).ok()?;
            Wire::Bytes(input.split_off(..length)?)
        }
        5 => fixed(input.split_off(..4)?),
        _ => return None,
    };
    (tag >> 3 != 0).then_some((tag >> 3, value))
}

fn take_varint(input: &mut &[u8]) -> Option<u64> {
    let length = input.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(
        input
            .split_off(..length)?
            .iter()
            .rfold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)),
    )
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

pub fn number_field(field: u8, number: u64) -> Vec<u8> {
    [vec![field << 3], varint(number)].concat()
}

pub fn bytes_field(field: u8, bytes: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2], &varint(bytes.len() as u64)[..], bytes].concat()
}
