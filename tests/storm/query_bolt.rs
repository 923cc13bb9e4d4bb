//! A script as a bolt of a Java topology.

use stormcql::jvm::Installation;

#[test]
fn bolts_anchor_ack_refuse_wrong_groupings_and_survive_their_processes() {
    crate::support::query_bolts::check_on(&Installation::find_or_fetch().unwrap());
}
