//! Sends e-mail through an SMTP server.

use std::time::Duration;

use anyhow::Context;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

use super::failure::{Failure, Result};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Alerts by e-mail")]
pub struct MailArgs {
    /// The mail server: smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST:587?tls=required, or smtp://HOST with no encryption
    #[arg(
        long,
        env = "PANICLE_SMTP_URL",
        value_name = "URL",
        hide_env_values = true,
        requires = "mail_from"
    )]
    smtp_url: Option<String>,

    /// The sender, such as `panicle <panicle@example.com>`
    #[arg(long, env = "PANICLE_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<Mailbox>,
}

impl MailArgs {
    pub fn mailer(self) -> anyhow::Result<Option<Mailer>> {
        let (Some(url), Some(from)) = (self.smtp_url, self.mail_from) else {
            return Ok(None);
        };
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(&url)
            .context("--smtp-url must look like smtps://USER:PASSWORD@HOST")?;
        Ok(Some(Mailer {
            transport: transport.build(),
            from,
        }))
    }
}

pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

/// Reads addresses that commas or spaces part. The error is the first word that is none.
pub fn recipients(list: &str) -> std::result::Result<Vec<Address>, &str> {
    let words = list.split([',', ';', ' ']).filter(|word| !word.is_empty());
    words.map(|word| word.parse().map_err(|_| word)).collect()
}

impl Mailer {
    /// A second attempt has the same `id`, by which mail programs drop a repeat.
    pub async fn send(&self, id: &str, to: &str, subject: &str, text: String) -> Result<()> {
        let mut message = Message::builder()
            .from(self.from.clone())
            .message_id(Some(format!("<{id}@{}>", self.from.email.domain())))
            .subject(subject)
            .header(ContentType::TEXT_PLAIN);
        for address in recipients(to).unwrap_or_default() {
            message = message.to(address.into());
        }
        let message = (message.body(text))
            .map_err(|error| Failure::Refused(format!("The mail cannot be written: {error}.")))?;
        match tokio::time::timeout(TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if error.is_permanent() => Err(Failure::Refused(format!(
                "The mail server refused: {error}."
            ))),
            Ok(Err(error)) => Err(Failure::transient(format!(
                "The mail server did not take it: {error}."
            ))),
            Err(_) => Err(Failure::transient(
                "The mail server did not answer in time.",
            )),
        }
    }
}
