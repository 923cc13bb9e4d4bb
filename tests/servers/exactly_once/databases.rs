//! What only a database server can do to a transaction.

use crate::side_by_side;
use crate::support::databases::{Database, PASSWORD, Product};
use crate::support::once::{Job, check_database, table_sink};
use crate::support::relay::Relay;

pub fn check_all(database: &Database) {
    check_database(database);
    side_by_side!(database =>
        a_commit_whose_answer_is_lost_is_not_repeated,
        a_user_who_may_not_create_tables_is_told_what_to_run,
        a_table_without_transactions_is_refused,
    );
}

fn a_commit_whose_answer_is_lost_is_not_repeated(database: &Database) {
    database.query("create table cut_off (n int)");
    let relay = Relay::cutting(database.port, "SET marker", "COMMIT");
    let sink = table_sink(database, "cut_off");
    let sink = sink.replace(&database.login(), &database.login_through(&relay));
    Job::new("n INT", &sink).append_numbers(0..2500).run();
    assert!(relay.is_triggered());
    assert_eq!(database.query("select count(*), count(distinct n) from cut_off"), ["2500|2500"]);
}

fn a_user_who_may_not_create_tables_is_told_what_to_run(database: &Database) {
    let (user, password) = match database.product {
        Product::Postgres => ("bookkeeper", "password"),
        _ => ("bookkeeper@'127.0.0.1'", "identified by"),
    };
    database.query("create schema books");
    database.query("create table books.entries (n int)");
    database.query(&format!("create user {user} {password} '{PASSWORD}'"));
    database.query(&format!("grant insert on books.entries to {user}"));
    if database.product == Product::Postgres {
        database.query("grant usage on schema books to bookkeeper");
    } else {
        database.query(&format!("grant insert on shop.* to {user}"));
    }
    let job = Job::new(
        "n INT",
        &table_sink(database, "books.entries").replace("\"app\"", "'bookkeeper'"),
    );
    let ended = job.append_numbers(0..5).start(false, &[]).end();
    ended.failed_with(&["stormcql_progress", "grant SELECT, INSERT and UPDATE"]);
    let advice = ended.messages.split_once("Run `").and_then(|it| it.1.split_once("`, and grant"));
    database.query(advice.unwrap().0);
    database.query(&format!("grant select, insert, update on books.stormcql_progress to {user}"));
    job.run();
    assert_eq!(database.query("select count(*) from books.entries"), ["5"]);
}

fn a_table_without_transactions_is_refused(database: &Database) {
    if database.product != Product::Postgres {
        database.query("create table forgetful (n int) engine = MyISAM");
        let job = Job::new("n INT", &table_sink(database, "forgetful"));
        job.append_numbers(0..5).start(false, &[]).end().failed_with(&["has no transactions"]);
    }
}
