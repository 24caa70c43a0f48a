//! `buildmend serve`.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use buildmend_farm::Nats;
use buildmend_model::Error;
use buildmend_report::Server;
use serde_json::json;

use crate::exit::{Done, Failure};
use crate::linux::state;
use crate::output;

/// No flag takes it, since every user of a machine can read a command line.
const TOKEN: &str = "BUILDMEND_TOKEN";

#[derive(clap::Args)]
#[command(
    after_help = "With BUILDMEND_TOKEN set, every request must carry it. Any address but loopback needs it."
)]
pub(crate) struct Args {
    /// HOST:PORT, or a port of 127.0.0.1. Port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7341", value_parser = address)]
    listen: SocketAddr,
    /// Also show this farm's workers, queues and running logs: nats://HOST[:PORT] or tls://HOST[:PORT]
    #[arg(long, value_name = "URL")]
    farm: Option<String>,
    /// Taken so that a worker's options serve here too. All that is shown comes from NATS
    #[arg(long = "store", value_name = "URL", requires = "farm", hide = true)]
    _store: Option<String>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text
        .parse()
        .ok()
        .map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    let named = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    on_loopback
        .or_else(named)
        .ok_or("an address is such as 127.0.0.1:7341")
}

pub(crate) fn run(args: &Args, json: bool) -> Result<Done, Failure> {
    let token = std::env::var_os(TOKEN)
        .map(|token| token.to_string_lossy().parse())
        .transpose();
    let token = token.map_err(|shape| Error::input(format!("{TOKEN} is not a token"), shape))?;
    let query = if token.is_some() {
        format!("?token=${TOKEN}")
    } else {
        String::new()
    };
    let nats = args.farm.as_deref().map(Nats::connect).transpose()?;
    let server = Server::bind(args.listen, token)?;
    let (store, interrupt) = (state::store()?.read_only()?, state::interrupt()?);
    let url = format!("http://{}/", server.address()?);
    if json {
        output::json("serving", &json!({ "url": url }))?;
    } else {
        writeln!(io::stdout(), "Serving {url}{query} until Ctrl-C.")?;
    }
    server.run(
        store,
        nats.map(|nats| Box::new(move || nats.status()) as _),
        &interrupt,
    )?;
    Ok(Done::Stopped)
}
