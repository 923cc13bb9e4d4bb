//! Lookups and RDBOutput on real PostgreSQL, MariaDB and MySQL servers.

use crate::support::app::App;
use crate::support::daemon::{make_certificate, unused_port};
use crate::support::database_checks::{LOGIN, check_all, copy_to, look_up};
use crate::support::databases::{Database, Product};
use crate::support::network::Network;
use crate::{databases_mysql, databases_postgres, exactly_once};

#[test]
#[ignore = "starts PostgreSQL and PgBouncer"]
fn postgresql() {
    check_server(Product::Postgres, databases_postgres::check_all);
}

#[test]
#[ignore = "starts MariaDB"]
fn mariadb() {
    check_server(Product::MariaDb, databases_mysql::check_all);
}

#[test]
#[ignore = "starts MySQL, from STORMCQL_MYSQL_HOME"]
fn mysql() {
    check_server(Product::MySql, databases_mysql::check_all);
}

fn check_server(product: Product, check_its_own: fn(&Database)) {
    let network = Network::create();
    let _inside = network.enter();
    let database = &mut Database::start(product);
    check_all(database);
    check_its_own(database);
    exactly_once::databases::check_all(database);
    a_wrong_password_or_address_is_named(database);
    tls_is_used_and_verified_as_the_url_says(database);
    a_value_that_the_server_cannot_hold_is_rejected(database);
    an_outage_loses_nothing(database);
    of_several_hosts_a_replica_is_read_but_not_written(database);
}

fn a_wrong_password_or_address_is_named(database: &Database) {
    let script = copy_to(&database.login(), "id INT", "table = 'plain'");
    let ended = App::start(&script, &[("DB_PASSWORD", "marker-wrong")]).end();
    ended.failed_with(&["password", "app", &database.port.to_string()]);

    let port = unused_port().to_string();
    let mut app = App::start(&script.replace(&database.port.to_string(), &port), LOGIN);
    app.await_message(&format!("at 127.0.0.1:{port}/shop"));
    assert!(app.messages().contains("refused"), "{}", app.messages());
}

fn tls_is_used_and_verified_as_the_url_says(database: &Database) {
    let (authority, query) = match database.product {
        Product::Postgres => {
            ("sslrootcert", "select ssl from pg_stat_ssl where pid = pg_backend_pid() and 1 = ?")
        }
        Product::MySql => (
            "serverSslCert",
            "select variable_value <> '' from performance_schema.session_status \
             where variable_name = 'Ssl_cipher' and 1 = ?",
        ),
        _ => (
            "serverSslCert",
            "select variable_value <> '' from information_schema.session_status \
             where variable_name = 'Ssl_cipher' and 1 = ?",
        ),
    };
    let run = |parameters: &str| {
        let connection = database.login().replace("/shop", &format!("/shop?{parameters}"));
        App::start(&look_up(&connection, "INT", ",", "tls BOOLEAN", query), LOGIN).feed("1\n").end()
    };
    let verifying =
        |pem: &std::path::Path| format!("sslmode=verify-full&{authority}={}", pem.display());
    assert_eq!(run("").sorted_rows(), ["true"]);
    assert_eq!(run("sslmode=disable").sorted_rows(), ["false"]);
    assert_eq!(run(&verifying(&database.certificate)).sorted_rows(), ["true"]);
    let dir = tempfile::tempdir().unwrap();
    run(&verifying(&make_certificate(dir.path(), "other").0)).failed_with(&["certificate"]);
}

fn a_value_that_the_server_cannot_hold_is_rejected(database: &Database) {
    database.query("create table narrow (n smallint, s text, x double precision)");
    let bad = if database.product == Product::Postgres { "2,nul\0,0" } else { "2,b,NaN" };
    let script = copy_to(&database.login(), "n LONG, s STRING, x DOUBLE", "table = 'narrow'");
    App::start(&script, LOGIN)
        .feed(&format!("1,a,0\n{bad}\n99999,c,0\n4,d,0\n"))
        .end()
        .sorted_rows();
    assert_eq!(database.query("select n from narrow order by n"), ["1", "4"]);
}

fn an_outage_loses_nothing(database: &mut Database) {
    database.query("create table factors (f int)");
    database.query("insert into factors values (2)");
    database.query("create table doubled (n int primary key)");
    let script = format!(
        "CREATE INPUT STREAM s (n INT) SOURCE ConsoleInput;
         CREATE DATASOURCE d SOURCE RDBDataSource PROPERTIES ({0});
         CREATE OUTPUT STREAM o SINK RDBOutput PROPERTIES ({0}, table = 'doubled', key = 'n');
         INSERT INTO o SELECT d.n FROM s, DATASOURCE d [SCHEMA (n INT), QUERY ('select f * ? from factors', s.n)];
         INSERT INTO o SELECT n * 2 + 1 FROM s",
        database.login()
    );
    let numbers = |range: std::ops::Range<i32>| String::from_iter(range.map(|n| format!("{n}\n")));
    let mut app = App::start(&script, LOGIN);
    app.feed(&numbers(0..500));
    app.wait_until("the first rows", |_| database.query("select count(*) from doubled") != ["0"]);
    let began = std::time::Instant::now();
    database.stop();
    app.feed(&numbers(500..1000));
    app.wait_until("both tasks to say so", |app| {
        app.messages().matches("waiting for").count() >= 2
    });
    database.start_again();
    let ended = app.end();
    ended.sorted_rows();
    assert_eq!(database.query("select count(*), max(n) from doubled"), ["2000|1999"]);
    assert!(
        ended.messages.lines().count() as u64 <= 8 + began.elapsed().as_secs() / 5
            && !ended.messages.contains("marker-"),
        "{}",
        ended.messages
    );
}

fn of_several_hosts_a_replica_is_read_but_not_written(first: &mut Database) {
    let mut second = Database::start(first.product);
    for (database, name) in [(&*first, "first"), (&second, "second")] {
        database.query("create table hosts (name varchar(9))");
        database.query(&format!("insert into hosts values ('{name}')"));
        database.query("create table events (n int)");
    }
    let both = first.login().replace("/shop", &format!(",127.0.0.1:{}/shop", second.port));
    let script = copy_to(&both, "n INT", "table = 'events'");
    let mut writer = App::start(&script, LOGIN);
    writer.feed("1\n").wait_until("a row", |_| first.query("select n from events") == ["1"]);
    first.demote();
    writer.feed("2\n").end().sorted_rows();
    App::start(&script, LOGIN).feed("3\n").end().sorted_rows();
    assert_eq!(first.query("select n from events"), ["1"]);
    assert_eq!(second.query("select n from events order by n"), ["2", "3"]);

    let answering = |parameters: &str| {
        let connection = both.replace("/shop", &format!("/shop?{parameters}"));
        let script =
            look_up(&connection, "INT", ",", "h STRING", "select * from hosts where 1 = ?");
        App::start(&script, LOGIN).feed("1\n").end().sorted_rows()
    };
    assert_eq!(answering(""), ["first"]);
    assert_eq!(answering("targetServerType=primary"), ["second"]);
    assert_eq!(answering("targetServerType=preferPrimary"), ["second"]);
    second.stop();
    assert_eq!(answering("targetServerType=preferPrimary"), ["first"]);
    App::start(&script, LOGIN).await_message("read-only");
}
