//! Reads the paste form within the limits, and keeps what it takes to show it again.

use axum::extract::Multipart;
use axum::extract::multipart::Field;
use ring::digest::{Context, SHA256};

use super::words::TextWords;
use crate::app::ingest::intake::Upload;
use crate::app::ingest::memory::Reservation;
use crate::app::{Error, Result};
use crate::formats::DecodeError;
use crate::web::forms::{Fields, packing};
use crate::web::state::WebApp;
use crate::web::upload;

/// The most text that is put back in the form, and that is read from a caller who is turned away.
pub const SHOWN_BYTES: usize = 2 * 1024 * 1024;
const SHORT_FIELD_BYTES: usize = 4096;
const MOST_FILES: usize = 100;
const MOST_FIELDS: usize = MOST_FILES + 32;

#[derive(Default)]
pub struct Typed {
    pub attempt: String,
    pub action: String,
    pub project: String,
    pub release: String,
    text: String,
    /// A text too long to show, packed. The form carries it, since Check stores nothing.
    carried: String,
    /// For `carried`.
    reservation: Reservation,
    /// There was a text, and the form can neither show nor carry it.
    pub is_text_dropped: bool,
}

/// What the form sent as a report, but for a text that it carried.
#[derive(Default)]
struct Sources {
    files: Vec<(String, Upload)>,
    text: Option<Upload>,
    /// The [`digest`] of the text that the server put in the form.
    shown_text: String,
}

/// Ignores line breaks, which browsers rewrite.
pub fn digest(text: &[u8]) -> String {
    let mut hash = Context::new(&SHA256);
    (text.split(|byte| b"\r\n".contains(byte))).for_each(|line| hash.update(line));
    hex::encode(&hash.finish().as_ref()[..16])
}

impl Typed {
    pub fn into_fields(self) -> (Fields, Reservation) {
        let typed = vec![
            ("project", self.project),
            ("release", self.release),
            ("text", self.text),
            ("carried", self.carried),
        ];
        (
            Fields::typed_into("paste", self.attempt, typed),
            self.reservation,
        )
    }

    /// Fills this as far as the form can be read, and gives the report. Files replace a text that
    /// the server put in the form, and either replaces one that it carries.
    pub async fn read(
        &mut self,
        app: &WebApp,
        form: &mut Multipart,
        limit: usize,
    ) -> Result<Upload> {
        let mut sources = Sources::default();
        if let Err(error) = self.read_sources(app, form, limit, &mut sources).await {
            match sources.text {
                Some(text) => drop(self.carry_if_dropped(app, text).await?),
                None => self.is_text_dropped |= self.carried.is_empty(),
            }
            return Err(error);
        }
        let Sources {
            mut files,
            text,
            shown_text,
        } = sources;
        let is_as_shown = |text: &Upload| {
            text.bytes.len() <= 2 * SHOWN_BYTES && digest(&text.bytes) == shown_text
        };
        if let Some(text) = text.filter(|text| files.is_empty() || !is_as_shown(text)) {
            let text = self.carry_if_dropped(app, text).await?;
            if files.is_empty() {
                return Ok(text);
            }
            return Err(Error::invalid(
                "Paste a text or choose files, but not both. The files were left out; if you choose them now, they replace this text.",
            ));
        }
        if files.is_empty() {
            return self.unpack(app, limit).await;
        }
        // Whatever happens to the files, Save must not store what they were to replace.
        (self.text, self.carried) = Default::default();
        let upload = match files.len() {
            1 => files.remove(0).1,
            _ => app.intake.join(files).await?,
        };
        self.show(app, &upload).await?;
        self.carry_if_dropped(app, upload).await
    }

    async fn read_sources(
        &mut self,
        app: &WebApp,
        form: &mut Multipart,
        limit: usize,
        sources: &mut Sources,
    ) -> Result<()> {
        let mut left_for_files = limit;
        for count in 0.. {
            let Some(field) = form.next_field().await.map_err(|_| broken_off())? else {
                break;
            };
            if count == MOST_FIELDS || sources.files.len() > MOST_FILES {
                return Err(Error::invalid(format!(
                    "Choose at most {MOST_FILES} files, or send them as one zip."
                )));
            }
            match field.name().unwrap_or_default() {
                "attempt" => self.attempt = short_value(field).await?,
                "action" => self.action = short_value(field).await?,
                "project" => self.project = short_value(field).await?,
                "release" => self.release = short_value(field).await?,
                "shown_text" => sources.shown_text = short_value(field).await?,
                "carried" => {
                    // Base64 makes what does not compress a third longer.
                    let packed = upload::collect(&app.intake, field, None, limit / 2 * 3).await?;
                    self.carried = String::from_utf8(packed.bytes).unwrap_or_default();
                    self.reservation = packed.reservation;
                }
                "text" => {
                    if let Some(text) = unless_blank(app, field, limit).await? {
                        self.show(app, &text).await?;
                        sources.text = Some(text);
                    }
                }
                "file" => {
                    let name = field.file_name().unwrap_or_default().to_owned();
                    if let Some(file) = unless_blank(app, field, left_for_files).await? {
                        left_for_files -= file.bytes.len();
                        sources.files.push((name, file));
                    }
                }
                _ => drop(short_value(field).await?),
            }
        }
        Ok(())
    }

    /// A file's text goes into the form too, so that Save can follow Check.
    async fn show(&mut self, app: &WebApp, upload: &Upload) -> Result<()> {
        (self.text, self.carried, self.reservation) = Default::default();
        self.is_text_dropped = upload.bytes.len() > SHOWN_BYTES;
        if !self.is_text_dropped {
            let bytes = upload.bytes.clone();
            let decode = move || crate::formats::decode(bytes, SHOWN_BYTES);
            match app.intake.work(upload.bytes.len(), decode).await? {
                Ok(text) => self.text = text,
                Err(error) => self.is_text_dropped = matches!(error, DecodeError::TooLarge { .. }),
            }
        }
        Ok(())
    }

    /// A Save packs it too, since storing uses the upload up and can still fail.
    async fn carry_if_dropped(&mut self, app: &WebApp, upload: Upload) -> Result<Upload> {
        if !self.is_text_dropped {
            return Ok(upload);
        }
        let length = upload.bytes.len();
        let pack = move || (packing::pack(&upload.bytes), upload);
        let (packed, upload) = app.intake.work(length, pack).await?;
        if (app
            .intake
            .memory
            .reserve(&mut self.reservation, packed.len())
            .await)
            .is_ok()
        {
            (self.carried, self.is_text_dropped) = (packed, false);
        }
        Ok(upload)
    }

    async fn unpack(&self, app: &WebApp, limit: usize) -> Result<Upload> {
        if self.carried.is_empty() {
            return Err(Error::Malformed(
                "The report is empty. Paste the crash's text, or choose a file.".into(),
            ));
        }
        let length = packing::unpacked_length(&self.carried)?;
        if length > limit {
            return Err(app.intake.too_large());
        }
        let (packed, mut reservation) = (self.carried.clone(), Reservation::default());
        app.intake.memory.reserve(&mut reservation, length).await?;
        let unpack = move || packing::unpack(&packed, limit);
        let bytes = app.intake.work(length, unpack).await??;
        Ok(Upload { bytes, reservation })
    }
}

async fn unless_blank(app: &WebApp, field: Field<'_>, limit: usize) -> Result<Option<Upload>> {
    let upload = upload::collect(&app.intake, field, None, limit).await?;
    Ok(Some(upload).filter(|upload| !upload.bytes.trim_ascii().is_empty()))
}

async fn short_value(mut field: Field<'_>) -> Result<String> {
    let mut value = Vec::new();
    while let Some(chunk) = field.chunk().await.map_err(|_| broken_off())? {
        value.extend_from_slice(&chunk);
        if value.len() > SHORT_FIELD_BYTES {
            let name = field.name().unwrap_or_default().clip(40);
            return Err(Error::invalid(format!("The field `{name}` is too long.")));
        }
    }
    Ok(String::from_utf8_lossy(&value).into_owned())
}

fn broken_off() -> Error {
    Error::Malformed("The upload broke off before its end.".into())
}
