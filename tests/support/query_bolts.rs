//! Runs `tests/storm/QueryBolts.java`, which checks `CqlQueryBolt` in a LocalCluster.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use stormcql::jvm::{Installation, unpack_shim};

use super::cluster::{java_for, succeed};
use super::network::Network;
use super::user::ROOT;

pub fn check_on(storm: &Installation) {
    let (folder, root) = (tempfile::tempdir().unwrap(), Path::new(ROOT));
    fs::copy(root.join("storm-conf/local.yaml"), folder.path().join("storm.yaml")).unwrap();
    let mut paths = vec![folder.path().to_owned(), unpack_shim(folder.path()).unwrap()];
    paths.extend(storm.server_class_path());
    let class_path = env::join_paths(paths).unwrap();

    let mut javac = Command::new("javac");
    javac.args(["-J-XX:TieredStopAtLevel=1", "--release", "8", "-encoding", "UTF-8", "-proc:none"]);
    javac.args(["-d", ".", "-cp"]).arg(&class_path).arg(root.join("tests/storm/QueryBolts.java"));
    succeed(javac.current_dir(&folder));

    let network = Network::create();
    let mut java = network.command(&java_for(storm).program);
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp"]).arg(class_path);
    java.arg(concat!("-Dstormcql.program=", env!("CARGO_BIN_EXE_stormcql")));
    java.arg(format!("-Djava.io.tmpdir={}", folder.path().display()));
    java.arg(format!("-Dlog4j.configurationFile={ROOT}/storm-conf/log4j2-local.xml"));
    let output =
        java.arg("QueryBolts").arg(folder.path().join("saved")).current_dir(&folder).output();
    let output = output.unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("all is well"), "{said}");
    assert!(said.contains("It starts again from its last checkpoint"), "{said}");
    let clash = "of clashing holds a java.lang.Integer, where other tuples have a java.lang.Long";
    assert!(said.contains(clash) && !said.contains("of agreeing holds"), "{said}");
}
