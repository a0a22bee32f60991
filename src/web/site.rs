//! How the service is reached from outside.

use std::net::IpAddr;

use axum::http::HeaderMap;
use ipnet::IpNet;
use url::Url;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Behind a proxy")]
pub struct Site {
    /// The address that people use, such as https://panicle.example.com; https makes cookies Secure
    #[arg(long, env = "PANICLE_PUBLIC_URL", value_name = "URL", value_parser = parse_public_url)]
    pub public_url: Option<Url>,

    /// Addresses or networks whose X-Forwarded-For and X-Forwarded-Proto are believed
    #[arg(long, env = "PANICLE_TRUSTED_PROXIES", value_name = "CIDR,...", value_delimiter = ',', value_parser = parse_network)]
    pub trusted_proxies: Vec<IpNet>,
}

/// Where one request really came from, and the address that it was sent to.
pub struct Client {
    pub address: IpAddr,
    /// Such as `https://panicle.example.com`, with no slash at the end.
    pub origin: String,
}

impl Client {
    pub fn is_secure(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

impl Site {
    pub fn public_origin(&self) -> Option<String> {
        self.public_url
            .as_ref()
            .map(|url| url.origin().ascii_serialization())
    }

    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> Client {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let forwarded_https = self.trusts(peer) && header("x-forwarded-proto") == Some("https");
        let scheme = if forwarded_https { "https" } else { "http" };
        let origin = self
            .public_origin()
            .unwrap_or_else(|| format!("{scheme}://{}", header("host").unwrap_or("localhost")));
        Client {
            address: self.client_address(peer, headers),
            origin,
        }
    }

    /// Walks back through the proxies. Whatever stands before the first stranger may be forged.
    fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let lists = headers
            .get_all("x-forwarded-for")
            .iter()
            .map(|value| value.to_str().unwrap_or_default());
        let mut hops = lists.flat_map(|list| list.split(',')).rev();
        let mut address = peer;
        while self.trusts(address)
            && let Some(earlier) = hops.next().and_then(|hop| parse_hop(hop.trim()))
        {
            address = earlier;
        }
        address.to_canonical()
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted_proxies
            .iter()
            .any(|network| network.contains(&address.to_canonical()))
    }
}

fn parse_hop(hop: &str) -> Option<IpAddr> {
    hop.parse()
        .ok()
        .or_else(|| Some(hop.parse::<std::net::SocketAddr>().ok()?.ip()))
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    (text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from)))
    .map_err(|_| "expected an address or a network such as 10.0.0.0/8")
}

fn parse_public_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    url.ok_or("expected an address with no path, such as https://panicle.example.com")
}
