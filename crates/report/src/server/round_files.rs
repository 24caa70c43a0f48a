//! A round's page, its raw log and the pieces of that, as both the pages and the API serve them.

use std::sync::Arc;

use axum::response::{Html, IntoResponse};
use buildmend_model::{Experiment, Trial};

use super::Shared;
use super::answer::{Answer, SCRIPT, TEXT};
use crate::pages::{RoundFile, RoundPart, TrialContext};

pub(super) async fn round_file(
    app: Arc<Shared>,
    RoundFile { build, round, part }: RoundFile,
    within: Option<(Experiment, Trial)>,
) -> Answer {
    let build = Arc::clone(&app)
        .work(move |site| site.store.build(&build))
        .await?;
    match part {
        RoundPart::Raw => {
            app.download(TEXT, move |site, out| site.write_raw(&build, round, out))
                .await
        }
        RoundPart::Piece(piece) => {
            app.download(SCRIPT, move |site, out| {
                Ok(site.lines(&build, round)?.write_piece(piece, out)?)
            })
            .await
        }
        RoundPart::Page => {
            let page = app.work(move |site| {
                let within = within
                    .as_ref()
                    .map(|(experiment, trial)| TrialContext { experiment, trial });
                site.round_page(&build, round, within)
            });
            Ok(Html(page.await?.html).into_response())
        }
    }
}
