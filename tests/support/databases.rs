//! Real PostgreSQL, PgBouncer, MariaDB and MySQL servers, and a SQLite file.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use mysql::prelude::Queryable;
use postgres::SimpleQueryMessage;
use tempfile::TempDir;

use super::daemon::{Daemon, make_certificate, succeed, unused_port};
use super::relay::Relay;

/// The password of the user `app`.
pub const PASSWORD: &str = "marker-9c41-database";

/// PostgreSQL refuses to run as root, so root runs the system's servers as `nobody`.
const NOBODY: u32 = 65534;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Postgres,
    MariaDb,
    MySql,
    Sqlite,
}

pub struct Database {
    daemon: Option<Daemon>,
    dir: TempDir,
    pub product: Product,
    pub port: u16,
    pub certificate: PathBuf,
}

pub fn connect_to_postgres(port: u16, database: &str) -> Result<postgres::Client, postgres::Error> {
    let url = format!("postgres://app:{PASSWORD}@127.0.0.1:{port}/{database}");
    postgres::Client::connect(&url, postgres::NoTls)
}

impl Database {
    /// Starts a server with TLS and an empty database `shop`.
    pub fn start(product: Product) -> Database {
        let dir = TempDir::new().unwrap();
        let certificate = dir.path().join("server.pem");
        let mut database =
            Database { daemon: None, dir, product, port: unused_port(), certificate };
        if product == Product::Sqlite {
            database.query("PRAGMA user_version = 1");
            return database;
        }
        let dir = database.dir.path();
        let (_, key) = make_certificate(dir, "server");
        let login = match product {
            Product::Postgres => PASSWORD.to_string(),
            _ => format!(
                "CREATE DATABASE IF NOT EXISTS shop CHARACTER SET utf8mb4;\n\
                 CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n\
                 GRANT ALL ON *.* TO app@'127.0.0.1' WITH GRANT OPTION;\n"
            ),
        };
        std::fs::write(dir.join("login"), login).unwrap();
        if database.is_root() && product != Product::MySql {
            [dir, &key].iter().for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
        }
        let data = format!("--datadir={}/data", dir.display());
        match product {
            Product::Postgres => succeed(
                database.command("initdb").args(
                    "-D data -U app --pwfile login -A scram-sha-256 -E UTF8 --no-locale --no-sync"
                        .split(' '),
                ),
            ),
            Product::MySql => succeed(database.mysqld().args([&data, "--initialize-insecure"])),
            _ => succeed(database.command("mariadb-install-db").args([
                "--no-defaults",
                &data,
                "--skip-test-db",
            ])),
        }
        database.start_again();
        if product == Product::Postgres {
            let mut client = connect_to_postgres(database.port, "postgres").unwrap();
            client.batch_execute("CREATE DATABASE shop").unwrap();
        }
        database
    }

    fn is_root(&self) -> bool {
        std::fs::metadata(&self.certificate).unwrap().uid() == 0
    }

    fn command(&self, program: &str) -> Command {
        // Debian keeps these servers off the PATH of ordinary users.
        let installed = ["/usr/lib/postgresql/*/bin", "/usr/sbin"].into_iter();
        let installed = installed.flat_map(|dir| glob::glob(&format!("{dir}/{program}")).unwrap());
        let path = installed.flatten().last().unwrap_or(program.into());
        let mut command = Command::new(path);
        if self.is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.dir);
        command
    }

    /// Debian has no MySQL, so it comes from elsewhere, and `nobody` may be unable to reach it.
    fn mysqld(&self) -> Command {
        let home = std::env::var_os("STORMCQL_MYSQL_HOME");
        let program = home.map_or("mysqld".into(), |home| Path::new(&home).join("bin/mysqld"));
        let mut command = Command::new(program);
        command.args(["--no-defaults", "--skip-log-bin", "--mysqlx=0"]);
        // A commit is not synced, but is written, so that it outlives a killed server.
        command.args(["--innodb-redo-log-capacity=8M", "--innodb-flush-log-at-trx-commit=2"]);
        command.args(self.is_root().then_some("--user=root")).current_dir(&self.dir);
        command
    }

    /// Starts PgBouncer in transaction mode, with so many sessions, and gives its port.
    pub fn pooler(&self, sessions: usize) -> (Daemon, u16) {
        let (port, dir) = (unused_port(), self.dir.path());
        let settings = format!(
            "[databases]\nshop = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n\
             pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n",
            self.port
        );
        std::fs::write(dir.join("pgbouncer.ini"), settings).unwrap();
        std::fs::write(dir.join("users"), format!(r#""app" "{PASSWORD}""#)).unwrap();
        let mut pooler = self.command("pgbouncer");
        pooler.arg("pgbouncer.ini");
        let answers = || connect_to_postgres(port, "shop").is_ok();
        (Daemon::start(pooler, &dir.join("pgbouncer.log"), libc::SIGKILL, answers), port)
    }

    /// Makes the server a replica that has lost its primary.
    pub fn demote(&mut self) {
        if self.product == Product::Postgres {
            self.query("checkpoint");
            self.stop();
            std::fs::write(self.dir.path().join("data/standby.signal"), "").unwrap();
            self.start_again();
        } else {
            self.query("set global read_only = 1");
        }
    }

    /// Stops the server at once, as a crash would.
    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn start_again(&mut self) {
        let (dir, port) = (self.dir.path().display(), self.port);
        let (mut server, signal) = match self.product {
            Product::Postgres => (self.command("postgres"), libc::SIGQUIT),
            Product::MySql => (self.mysqld(), libc::SIGKILL),
            _ => (self.command("mariadbd"), libc::SIGKILL),
        };
        server.args((self.product == Product::MariaDb).then_some("--no-defaults"));
        let arguments = match self.product {
            Product::Postgres => format!(
                "-D\0data\0-p\0{port}\0--listen_addresses=127.0.0.1\0--unix_socket_directories=\0\
                 --fsync=off\0--ssl=on\0--ssl_cert_file={dir}/server.pem\0--ssl_key_file={dir}/server.key"
            ),
            _ => format!(
                "--datadir={dir}/data\0--port={port}\0--bind-address=127.0.0.1\0\
                 --socket={dir}/socket\0--skip-name-resolve\0--init-file={dir}/login\0--sql-mode=\0\
                 --ssl-cert={dir}/server.pem\0--ssl-key={dir}/server.key"
            ),
        };
        server.args(arguments.split('\0'));
        let answers = || match self.product {
            Product::Postgres => connect_to_postgres(self.port, "postgres").is_ok(),
            _ => self.mysql().is_ok(),
        };
        self.daemon = Some(Daemon::start(server, &self.dir.path().join("log"), signal, answers));
    }

    pub fn mysql(&self) -> mysql::Result<mysql::Conn> {
        let port = self.port;
        mysql::Conn::new(&*format!(
            "mysql://app:{PASSWORD}@127.0.0.1:{port}/shop?prefer_socket=false"
        ))
    }

    pub fn file(&self) -> PathBuf {
        Path::join(self.dir.path(), "shop.db")
    }

    pub fn url(&self) -> String {
        match self.product {
            Product::Postgres => format!("jdbc:postgresql://127.0.0.1:{}/shop", self.port),
            Product::MariaDb | Product::MySql => {
                format!("jdbc:mysql://127.0.0.1:{}/shop", self.port)
            }
            Product::Sqlite => format!("jdbc:sqlite:{}", self.file().display()),
        }
    }

    /// The properties with which a script logs in. The password is in `DB_PASSWORD`.
    pub fn login(&self) -> String {
        format!(r#"url = "{}", userName = "app", password = "${{env:DB_PASSWORD}}""#, self.url())
    }

    /// As `login`, in a table's options.
    pub fn options(&self) -> String {
        let url = self.url();
        format!(
            "'connector' = 'jdbc', 'url' = '{url}', 'username' = 'app', 'password' = '${{env:DB_PASSWORD}}'"
        )
    }

    /// As `login`, through a relay, which has to see what is sent.
    pub fn login_through(&self, relay: &Relay) -> String {
        let (direct, relayed) = (self.port, relay.port);
        self.login().replace(&format!("{direct}/shop"), &format!("{relayed}/shop?sslmode=disable"))
    }

    /// Runs one statement, and gives each row as its values' text, joined by `|`.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let join = |values: Vec<Option<String>>| {
            Vec::from_iter(values.iter().map(|value| value.as_deref().unwrap_or("NULL"))).join("|")
        };
        match self.product {
            Product::Postgres => {
                let answers =
                    connect_to_postgres(self.port, "shop").unwrap().simple_query(sql).unwrap();
                let rows = answers.iter().filter_map(|answer| match answer {
                    SimpleQueryMessage::Row(row) => Some(row),
                    _ => None,
                });
                rows.map(|row| join((0..row.len()).map(|i| row.get(i).map(String::from)).collect()))
                    .collect()
            }
            Product::MariaDb | Product::MySql => {
                let text = |row: mysql::Row| {
                    join(row.unwrap().into_iter().map(mysql::from_value).collect())
                };
                self.mysql().unwrap().query_map(sql, text).unwrap()
            }
            Product::Sqlite => {
                use rusqlite::types::Value;
                let connection = rusqlite::Connection::open(self.file()).unwrap();
                let mut statement = connection.prepare(sql).unwrap();
                let width = statement.column_count();
                let text = |value| match value {
                    Value::Integer(n) => Some(n.to_string()),
                    Value::Real(x) => Some(x.to_string()),
                    Value::Text(text) => Some(text),
                    Value::Null | Value::Blob(_) => None,
                };
                let rows = statement
                    .query_map([], |row| (0..width).map(|i| row.get(i).map(text)).collect());
                rows.unwrap().map(|row| join(row.unwrap())).collect()
            }
        }
    }
}
