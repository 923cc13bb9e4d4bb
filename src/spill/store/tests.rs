use std::collections::BTreeMap;

use super::*;

/// Each unit's pieces, which are all of one length, and when it is due.
type Model = BTreeMap<Vec<u8>, (Vec<Vec<u8>>, [Option<i64>; 2])>;

fn assert_same(mut expected: Vec<Vec<u8>>, body: &[u8], seed: u64) {
    let length = expected.first().map_or(1, Vec::len);
    let mut pieces = Vec::from_iter(body.chunks(length).map(<[u8]>::to_vec));
    expected.sort();
    pieces.sort();
    assert!(pieces == expected, "seed {seed}");
}

#[test]
fn it_gives_back_what_a_map_would() {
    for seed in 0..12 {
        let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Model::new());
        let mut store = Store::create(&std::env::temp_dir()).unwrap();
        // The long pieces fill many segments, and the long names tie in their prefixes.
        let (length, shared) = ([8, 40, 6_000][seed as usize % 3], [0, 11][seed as usize % 2]);
        let name = |number: u16| [&vec![7; shared][..], &number.to_be_bytes()].concat();
        for round in 0..40 {
            let mut batch = Batch::default();
            for _ in 0..random.usize(..150) {
                let (name, mut body) = (name(random.u16(..2_000)), vec![0; length]);
                random.fill(&mut body[..8]);
                let dues = [(); 2].map(|()| random.bool().then(|| round + random.i64(0..60)));
                batch.push(Record { name: &name, dues, body: &body });
                let (pieces, earliest) = model.entry(name).or_default();
                pieces.push(body);
                *earliest = [0, 1].map(|it| earliest[it].into_iter().chain(dues[it]).min());
            }
            store.add(batch, true).unwrap();
            for _ in 0..random.usize(..200) {
                let (name, mut body) = (name(random.u16(..2_000)), Vec::new());
                store.take(&name, &mut body).unwrap();
                assert_same(model.remove(&name).unwrap_or_default().0, &body, seed);
            }
            let agenda = [Agenda::Work, Agenda::Expiry][random.usize(..2)];
            let due = model.iter().filter_map(|(name, it)| Some((it.1[agenda as usize]?, name)));
            let mut due =
                Vec::from_iter(due.filter(|it| it.0 <= round).map(|it| (it.0, it.1.clone())));
            due.sort();
            for (time, name) in due {
                assert_eq!(store.next_due(agenda, round).unwrap(), Some(time), "seed {seed}");
                let mut body = Vec::new();
                assert!(store.take_due(agenda, round, &mut body).unwrap());
                assert_same(model.remove(&name).unwrap().0, &body, seed);
            }
            assert_eq!(store.next_due(agenda, round).unwrap(), None, "seed {seed}");
            store.tidy().unwrap();
        }
        model.keys().for_each(|name| store.take(name, &mut Vec::new()).unwrap());
        store.sweep().unwrap();
        assert_eq!((store.disk_bytes(), store.index_bytes()), (0, 0), "seed {seed}");
    }
}

#[test]
fn its_file_and_its_runs_stay_in_proportion_to_what_it_holds() {
    const UNITS: u32 = 8_000;
    let (mut random, body) = (fastrand::Rng::with_seed(1), [0; 1_000]);
    let mut store = Store::create(&std::env::temp_dir()).unwrap();
    for _ in 0..100 {
        let mut batch = Batch::default();
        for name in random.choose_multiple(0..UNITS, 500).into_iter().map(u32::to_be_bytes) {
            store.take(&name, &mut Vec::new()).unwrap();
            batch.push(Record { name: &name, dues: [None; 2], body: &body });
        }
        store.add(batch, false).unwrap();
        assert!(all_runs(&mut store.runs, &mut store.merges).count() <= 16);
        assert!(store.disk_bytes() < 3 * u64::from(UNITS) * 1_000, "{}", store.disk_bytes());
    }
}
