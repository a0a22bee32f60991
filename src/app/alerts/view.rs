//! The channels and rules of one project, or those for all.

use serde::Serialize;
use utoipa::ToSchema;

use super::channels::ChannelView;
use super::rules::RuleView;
use super::scope;
use crate::app::{App, Caller, Result};
use crate::store::alerts::{channels, rules};

#[derive(Default, Serialize, ToSchema)]
pub struct Alerts {
    /// For a project, its own and those for all projects. So are the rules.
    pub channels: Vec<ChannelView>,
    pub rules: Vec<RuleView>,
    /// Whether the default rules hold in this project.
    pub uses_defaults: bool,
    pub can_send_mail: bool,
}

pub async fn alerts(app: &App, caller: &Caller, project: Option<&str>) -> Result<Alerts> {
    let db = &mut app.db().await?;
    let project = scope::named(db, caller, project).await?;
    let (channels, mut views) = (channels::usable_in(db, project).await?, Vec::new());
    for rule in rules::with_defaults(db, project).await? {
        if let Some(channel) = channels.iter().find(|it| it.id == rule.channel_id) {
            views.push(RuleView::new(db, rule, channel).await?);
        }
    }
    Ok(Alerts {
        channels: channels.into_iter().map(ChannelView::from).collect(),
        rules: views,
        uses_defaults: match project {
            Some(project) => rules::uses_defaults(db, project).await?,
            None => true,
        },
        can_send_mail: app.mailer.is_some(),
    })
}
