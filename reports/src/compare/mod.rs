//! Compares reports: with each other, and with a budget.
