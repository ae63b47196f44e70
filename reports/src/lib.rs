//! Turns recordings into profiles, verdicts and reports.
