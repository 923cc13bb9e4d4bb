//! A broker that takes only Kerberos logins, and a real KDC.

use std::path::Path;
use std::time::Duration;

use crate::kafka::{numbers, print_numbers, texts, values};
use crate::kafka_fetch::{BY_LIBRARY, TELLING};
use crate::support::app::{App, sorted};
use crate::support::kafka::{Kafka, jars};
use crate::support::kdc::{Kdc, REALM};
use crate::support::network::Network;

/// Of the tickets of the application's two principals, in seconds.
const LIFETIME: u32 = 10;

#[test]
#[ignore = "starts a Kafka broker and a KDC"]
fn a_job_reads_and_writes_across_a_tickets_expiry() {
    jars();
    let network = Network::create();
    let _inside = network.enter();
    let mut kdc = Kdc::start();
    let mut kafka = kerberized(&kdc);
    for name in ["in", "out"] {
        kafka.create_topic(name, 2, &[]);
    }
    let config = kdc.config.to_str().unwrap().to_string();
    // Without a PATH there is no kinit.
    let variables = [("KRB5_CONFIG", config.as_str()), ("PATH", ""), TELLING];
    let connection = format!(
        "brokers = '{}', kafka.security.protocol = 'SASL_SSL', kafka.ssl.ca.location = '{}'",
        kafka.secure_address,
        kafka.certificate.display()
    );
    let by_jaas = |options: String| {
        let module = "com.sun.security.auth.module.Krb5LoginModule required";
        format!("{connection}, kafka.sasl.jaas.config = '{module} {options} serviceName=kafka;'")
    };
    let by_keytab = |keytab: &Path, principal: &str| {
        by_jaas(format!(r#"useKeyTab=true keyTab="{}" principal="{principal}""#, keytab.display()))
    };
    let [reader, writer] = ["reader", "writer"].map(|it| kdc.keytab_with_lifetime(it, LIFETIME));
    let script = format!(
        "CREATE INPUT STREAM s (n INT) SOURCE KafkaInput
            PROPERTIES ({}, topic = 'in', groupId = 'job', fromBeginning = true);
         CREATE OUTPUT STREAM o SINK KafkaOutput PROPERTIES ({connection}, topic = 'out',
            kafka.sasl.mechanism = 'GSSAPI', kafka.sasl.kerberos.keytab = '{}');
         INSERT INTO o SELECT n FROM s",
        by_keytab(&reader, &format!("reader@{REALM}")),
        writer.display()
    );

    kdc.stop();
    let mut app = App::start(&script, &variables);
    app.await_message("Cannot contact any KDC");
    kdc.start_again();
    kafka.produce("in", numbers(0..10, 2));
    app.wait_until("the first commit", |_| kafka.committed("job", "in") == Some(10));
    // The broker ends sessions after a few seconds, so that these rows need new logins.
    let logins = |kdc: &Kdc| ["reader", "writer"].map(|principal| kdc.logins(principal));
    let at_first = logins(&kdc);
    std::thread::sleep(Duration::from_secs(u64::from(LIFETIME) + 1));
    kafka.produce("in", numbers(10..20, 2));
    app.wait_until("the second commit", |_| kafka.committed("job", "in") == Some(20));
    kafka.stop();
    kafka.start_again();
    kafka.produce("in", numbers(20..30, 2));
    app.wait_until("the third commit", |_| kafka.committed("job", "in") == Some(30));
    assert_eq!(sorted(values(&kafka, "out")), texts(0..30));
    assert!(logins(&kdc).iter().zip(at_first).all(|(now, before)| *now > before));
    assert!(!app.messages().contains(BY_LIBRARY), "{}", app.messages());
    drop(app);

    let read = |login: String| {
        let script = print_numbers(&format!("{login}, topic = 'in', bounded = true"), 1);
        App::start(&script, &variables).end()
    };
    let cached =
        |cache: &Path| by_jaas(format!(r#"useTicketCache=true ticketCache="{}""#, cache.display()));
    assert_eq!(read(cached(&kdc.ticket_cache("app"))).sorted_rows(), texts(0..30));
    read(cached(Path::new("/no/cache"))).failed_with(&["the Kerberos login failed"]);
    read(by_keytab(&kdc.keytab("guest"), "guest")).failed_with(&["may not use topic `in`"]);
    read(by_keytab(&reader, "writer"))
        .failed_with(&["the Kerberos login failed", "the keytab has no key for writer@"]);
    read(by_keytab(Path::new("/no/keytab"), "reader")).failed_with(&["cannot read the keytab"]);
    let elsewhere = by_keytab(&reader, "reader").replace("=kafka;", "=queue;");
    read(elsewhere).failed_with(&["queue/127.0.0.1", "not found"]);
}

fn kerberized(kdc: &Kdc) -> Kafka {
    let settings = format!(
        "sasl.enabled.mechanisms=GSSAPI
         sasl.kerberos.service.name=kafka
         connections.max.reauth.ms=5000
         super.users=User:ANONYMOUS;User:app;User:reader;User:writer
         listener.name.secure.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule \
            required useKeyTab=true storeKey=true isInitiator=false keyTab=\"{}\" \
            principal=\"kafka/127.0.0.1@{REALM}\";",
        kdc.keytab("kafka/127.0.0.1").display()
    );
    Kafka::start_with(&settings, &[format!("-Djava.security.krb5.conf={}", kdc.config.display())])
}
