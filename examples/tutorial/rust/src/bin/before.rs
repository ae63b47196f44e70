//! Summarises a web server's access log: `before FILE`.

use std::collections::BTreeMap;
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
    let fields: Vec<&str> = line.split(' ').collect();
    Some(Request {
        client: fields.first()?,
        method: fields.get(5)?.trim_start_matches('"'),
        target: fields.get(6)?,
        status: fields.get(8)?.parse().ok()?,
        milliseconds: fields.last()?.parse().ok()?,
    })
}

/// `/users/17/orders` is `/users/:id/orders`.
fn route_of(path: &str) -> String {
    let mut route = String::new();
    for segment in path.split('/').skip(1) {
        let is_id = segment.bytes().all(|byte| byte.is_ascii_digit());
        route.push('/');
        route.push_str(if is_id { ":id" } else { segment });
    }
    route
}

fn is_tracked(query: &str) -> bool {
    let pairs: Vec<(&str, &str)> = query
        .split('&')
        .filter_map(|it| it.split_once('='))
        .collect();
    pairs.len() > 1 && pairs.iter().any(|(key, _)| key.starts_with("utm_"))
}

/// Keeps the network and drops the host.
fn anonymise(client: &str, out: &mut impl Write) -> io::Result<()> {
    let octets: Vec<u32> = client.split('.').filter_map(|it| it.parse().ok()).collect();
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

    let key = format!("{} {}", request.method, route.as_str());
    let totals = summary.routes.entry(key).or_default();
    totals.requests += 1;
    totals.errors += u64::from(request.status >= 500);
    totals.milliseconds += request.milliseconds;
    if request.milliseconds > 990 {
        summary.slow.push(line.to_owned());
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let path = std::env::args().nth(1).expect("usage: before FILE");
    let mut out = BufWriter::new(io::stdout().lock());
    let mut summary = Summary::default();
    for line in BufReader::new(File::open(path)?).lines() {
        record(&mut summary, &line?, &mut out)?;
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
