//! `before.rs`, changed as `stackable report` advises.

use smallstr::SmallString;
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

struct Request<'a> {
    client: &'a str,
    method: &'a str,
    target: &'a str,
    status: u16,
    milliseconds: u64,
}

#[derive(Default)]
struct Route {
    requests: u64,
    errors: u64,
    milliseconds: u64,
}

#[derive(Default)]
struct Summary {
    routes: BTreeMap<String, Route>,
    tracked: u64,
    slow: Vec<String>,
}

fn parse(line: &str) -> Option<Request<'_>> {
    let fields: SmallVec<[&str; 16]> = line.split(' ').collect();
    Some(Request {
        client: fields.first()?,
        method: fields.get(5)?.trim_start_matches('"'),
        target: fields.get(6)?,
        status: fields.get(8)?.parse().ok()?,
        milliseconds: fields.last()?.parse().ok()?,
    })
}

/// `/users/17/orders` is `/users/:id/orders`.
fn route_of(path: &str) -> SmallString<[u8; 64]> {
    let mut route = SmallString::new();
    for segment in path.split('/').skip(1) {
        let is_id = segment.bytes().all(|byte| byte.is_ascii_digit());
        route.push('/');
        route.push_str(if is_id { ":id" } else { segment });
    }
    route
}

fn is_tracked(query: &str) -> bool {
    let pairs: SmallVec<[(&str, &str); 8]> = query
        .split('&')
        .filter_map(|it| it.split_once('='))
        .collect();
    pairs.len() > 1 && pairs.iter().any(|(key, _)| key.starts_with("utm_"))
}

/// Keeps the network and drops the host.
fn anonymise(client: &str, out: &mut impl Write) -> io::Result<()> {
    let octets: SmallVec<[u32; 4]> = client.split('.').filter_map(|it| it.parse().ok()).collect();
    match octets[..] {
        [a, b, c, _] => write!(out, "{a}.{b}.{c}.0"),
        _ => write!(out, "unknown"),
    }
}

fn record(summary: &mut Summary, line: &str, out: &mut impl Write) -> io::Result<()> {
    let Some(request) = parse(line) else {
        return Ok(());
    };
    let (path, query) = request
        .target
        .split_once('?')
        .unwrap_or((request.target, ""));
    let route = route_of(path);
    summary.tracked += u64::from(is_tracked(query));
    anonymise(request.client, out)?;
    writeln!(out, " {} {}", request.status, route.as_str())?;

    let mut key = SmallString::<[u8; 64]>::new();
    write!(key, "{} {}", request.method, route.as_str()).map_err(io::Error::other)?;
    let totals = match summary.routes.get_mut(key.as_str()) {
        Some(totals) => totals,
        None => summary.routes.entry(key.as_str().to_owned()).or_default(),
    };
    totals.requests += 1;
    totals.errors += u64::from(request.status >= 500);
    totals.milliseconds += request.milliseconds;
    if request.milliseconds > 990 {
        summary.slow.push(line.to_owned());
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let path = std::env::args().nth(1).expect("usage: after FILE");
    let mut out = BufWriter::new(io::stdout().lock());
    let mut summary = Summary::default();
    let mut log = BufReader::new(File::open(path)?);
    let mut line = String::new();
    while log.read_line(&mut line)? > 0 {
        record(&mut summary, line.trim_end_matches(['\r', '\n']), &mut out)?;
        line.clear();
    }
    for (key, route) in &summary.routes {
        let mean = route.milliseconds / route.requests;
        writeln!(
            out,
            "{key}: {} requests, {} errors, {mean} ms",
            route.requests, route.errors
        )?;
    }
    writeln!(
        out,
        "{} tracked, {} slow",
        summary.tracked,
        summary.slow.len()
    )?;
    out.flush()
}
