//! The web server's log that every workload processes: random, and the same on every run.

use fastrand::Rng;
use serde_json::json;

const SEED: u64 = 1998;
const LEVELS: [&str; 6] = ["debug", "info", "info", "info", "warn", "error"];
const METHODS: [&str; 6] = ["GET", "GET", "GET", "POST", "PUT", "DELETE"];
const STATUSES: [u32; 8] = [200, 200, 200, 200, 201, 304, 404, 500];

pub struct Event {
    id: usize,
    level: &'static str,
    method: &'static str,
    path: String,
    status: u32,
    ms: u32,
    user: String,
    tags: Vec<String>,
    msg: String,
}

pub fn events(count: usize) -> Vec<Event> {
    let mut rng = Rng::with_seed(SEED);
    let syllables: Vec<String> = "bdfgklmnprstvz"
        .chars()
        .flat_map(|consonant| {
            "aeiou"
                .chars()
                .map(move |vowel| format!("{consonant}{vowel}"))
        })
        .collect();
    let words: Vec<String> = (0..2000)
        .map(|_| some(&mut rng, &syllables, 2, 5).concat())
        .collect();
    let event = |id| Event {
        id,
        level: LEVELS[rng.usize(..LEVELS.len())],
        method: METHODS[rng.usize(..METHODS.len())],
        path: format!("/{}", some(&mut rng, &words[..40], 1, 4).join("/")),
        status: STATUSES[rng.usize(..STATUSES.len())],
        ms: rng.u32(1..=900),
        user: words[rng.usize(..300)].clone(),
        tags: some(&mut rng, &words[..20], 0, 4),
        msg: some(&mut rng, &words, 3, 12).join(" "),
    };
    (0..count).map(event).collect()
}

fn some(rng: &mut Rng, words: &[String], least: usize, most: usize) -> Vec<String> {
    (0..rng.usize(least..=most))
        .map(|_| words[rng.usize(..words.len())].clone())
        .collect()
}

impl Event {
    pub fn text(&self) -> String {
        let Event {
            id,
            level,
            method,
            path,
            status,
            ms,
            user,
            msg,
            ..
        } = self;
        format!("{id} {level} {method} {path} {status} {ms} {user} {msg}\n")
    }

    pub fn json(&self) -> String {
        let Event {
            id,
            level,
            method,
            path,
            status,
            ms,
            user,
            tags,
            msg,
        } = self;
        let event = json!({
            "id": id, "level": level, "method": method, "path": path, "status": status, "ms": ms,
            "user": user, "tags": tags, "msg": msg,
        });
        format!("{event}\n")
    }

    pub fn sql(&self) -> String {
        let Event {
            id,
            method,
            path,
            status,
            ms,
            user,
            tags,
            msg,
            ..
        } = self;
        let tags = json!(tags);
        format!(
            "INSERT INTO event VALUES({id},'{method}','{path}',{status},{ms},'{user}','{msg}','{tags}');\n"
        )
    }

    pub fn html(&self) -> String {
        let Event {
            id,
            method,
            path,
            ms,
            user,
            msg,
            ..
        } = self;
        format!(
            "<tr><td>{id}<td><b>{method}</b><td><a href=\"{path}\">{path}</a><td align=right>{ms}<td><i>{user}</i> {msg}\n"
        )
    }
}
