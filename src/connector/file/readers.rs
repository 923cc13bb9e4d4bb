//! Making each file's reader, for the columns that the file has and its folders do not fill.
//!
//! A column that the file has is read from it, whatever its folders are called.

use std::cmp::Reverse;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::folders::{FOLDER_ITEM, Filler, Folder, Unset};
use super::listing::Listed;
use super::opened::Opened;
use super::unpack::{self, Packing};
use crate::connector::SourceSpec;
use crate::format::{self, FileOpener, FileReader, Input, Naming, Reader, Receiver, Stop};
use crate::value::{Column, Needed, Value, Zone, position_by_name, printable};

/// So many of a text file's records show which columns it has.
const SAMPLED_RECORDS: usize = 100;

pub struct Readers {
    spec: SourceSpec,
    pub zone: Zone,
    opener: Option<FileOpener>,
    /// The places of the columns that are not METADATA.
    in_record: Vec<usize>,
}

pub enum Start {
    Ready(Box<Reader>, Option<Filler>),
    /// A followed file has no record yet to show which columns it has.
    TooSoon,
    /// Why, after "it".
    Unreadable(String),
}

pub struct WholeFile {
    pub reader: Box<dyn FileReader>,
    pub width: usize,
    pub filler: Option<Filler>,
}

/// A column's place, and that of the folder which has its name.
type Named = (usize, usize);

impl Readers {
    pub fn new(spec: &SourceSpec, zone: &Zone) -> Result<Readers> {
        let is_in_record = |place: &usize| spec.metadata.iter().all(|(other, _)| other != place);
        let readers = Readers {
            in_record: (0..spec.columns.len()).filter(is_in_record).collect(),
            opener: format::file_opener(&spec.serde, zone)?,
            spec: spec.clone(),
            zone: zone.clone(),
        };
        if !readers.are_of_whole_files() {
            // So that a bad property is an error even before there is a file.
            readers.reader(&readers.in_record)?;
        }
        Ok(readers)
    }

    pub fn are_of_whole_files(&self) -> bool {
        self.opener.is_some()
    }

    fn columns(&self, places: &[usize]) -> (Vec<Column>, Vec<Needed>) {
        let needed = |place| self.spec.needed.get(place).cloned().unwrap_or(Needed::Yes);
        places.iter().map(|place| (self.spec.columns[*place].clone(), needed(*place))).unzip()
    }

    fn reader(&self, places: &[usize]) -> Result<Reader> {
        let (columns, needed) = self.columns(places);
        Reader::new(&self.spec.serde, &columns, &needed, &self.zone, None)
    }

    /// The columns that have a folder's name, that of the innermost first.
    fn named(&self, folders: &[Folder]) -> Vec<Named> {
        let named = |place: &usize| {
            let column = Some(&self.spec.columns[*place]).filter(|it| !it.ty.is_nested())?;
            Some((*place, Folder::find(folders, &column.name)?))
        };
        let mut named: Vec<Named> = self.in_record.iter().filter_map(named).collect();
        named.sort_by_key(|(_, folder)| *folder);
        named
    }

    fn without(&self, filled: &[Named]) -> Vec<usize> {
        let is_own = |place: &usize| filled.iter().all(|(other, _)| other != place);
        self.in_record.iter().copied().filter(is_own).collect()
    }

    fn unset(&self, named: &[Named]) -> Unset {
        let unset = named.iter().map(|(place, _)| {
            (*place, format::unset_value(&self.spec.serde, &self.spec.columns[*place], &self.zone))
        });
        Unset(unset.filter(|(_, value)| !value.is_null()).collect())
    }

    fn filler(
        &self,
        own: Vec<usize>,
        mut filled: Vec<Named>,
        folders: &[Folder],
        file: &Listed,
    ) -> Result<Option<Filler>, String> {
        let (unset, path) = (self.unset(&filled), &file.path);
        let mut blank = vec![Value::Null; self.spec.columns.len()];
        for (place, item) in &self.spec.metadata {
            if let Some(value) = super::metadata::read(item, file) {
                blank[*place] =
                    format::fit::fit_column(value, &self.spec.columns[*place], &self.zone)?;
                continue;
            }
            let name = item.get(FOLDER_ITEM.len()..).unwrap_or_default();
            match Folder::find(folders, name) {
                Some(folder) => filled.push((*place, folder)),
                None => self.warn_of_null(*place, path, || format!("lies in no folder {name}=…")),
            }
        }
        let null = self.spec.connector.get("nullFolder");
        for (place, folder) in filled {
            blank[place] = folders[folder].read(&self.spec.columns[place], null, &self.zone)?;
        }
        Ok(Filler::new(own, blank, unset))
    }

    fn warn_of_null(&self, place: usize, path: &Path, why: impl FnOnce() -> String) {
        let name = &self.spec.columns[place].name;
        Input::current().warn_once(name, || {
            printable(format!("column `{name}` is NULL in {}, which {}", path.display(), why()))
        });
    }

    pub fn whole_file(&self, file: Opened, listed: &Listed) -> Result<WholeFile, Stop> {
        let path = &listed.path;
        let opener = self.opener.as_ref().expect("the caller has asked");
        let file = unpack::unpacked_file(file, path).map_err(|error| match Packing::of(path) {
            Some(it) if unpack::is_cut_short(&error) => Stop::CutShort(it.complaint(&error)),
            Some(it) if format::is_damage(&error) => Stop::Unreadable(it.complaint(&error)),
            _ => Stop::Io(error),
        })?;
        let mut reader = opener(Arc::new(file))?;
        let (names, folders) = (reader.names(), Folder::all_of(path));
        let lacks = |place: usize| {
            let name = &self.spec.columns[place].name;
            position_by_name(names.iter().map(String::as_str), name).is_none()
        };
        let mut filled = self.named(&folders);
        filled.retain(|(place, _)| lacks(*place));
        let own = self.without(&filled);
        for place in own.iter().filter(|place| lacks(**place)) {
            let names = &names[..names.len().min(20)];
            self.warn_of_null(*place, path, || format!("lacks it; it has {}", names.join(", ")));
        }
        let (columns, needed) = self.columns(&own);
        reader.select(&columns, &needed)?;
        let filler = self.filler(own, filled, &folders, listed).map_err(Stop::Unreadable)?;
        Ok(WholeFile { reader, width: columns.len(), filler })
    }

    pub fn stream(&self, file: &Opened, listed: &Listed, follow: bool) -> Result<Start> {
        let folders = Folder::all_of(&listed.path);
        let naming = format::naming(&self.spec.serde, &self.zone)?;
        let Some(filled) =
            self.lacked(self.named(&folders), naming, (file, &listed.path), follow)?
        else {
            return Ok(Start::TooSoon);
        };
        // Any record may have any key.
        let own = self.without(if naming == Naming::Keys { &[] } else { &filled });
        let reader = Box::new(self.reader(&own)?);
        for (place, _) in &filled {
            Input::current().expect_no_key(&self.spec.columns[*place].name);
        }
        Ok(match self.filler(own, filled, &folders, listed) {
            Ok(filler) => Start::Ready(reader, filler),
            Err(why) => Start::Unreadable(why),
        })
    }

    /// Those of the `named` columns that a file does not have. Gives none if it is too soon to say.
    fn lacked(
        &self,
        mut named: Vec<Named>,
        naming: Naming,
        file: (&Opened, &Path),
        follow: bool,
    ) -> Result<Option<Vec<Named>>> {
        let (mut is_too_soon, mut failure) = (false, None);
        let mut sample = |places: &[usize]| {
            let mut sample = Sample::default();
            if failure.is_none() {
                let read = Input::aside(|| self.sample(places, file, follow, &mut sample));
                (sample.is_refused, failure) = (read.is_err(), sample.failure.take());
            }
            is_too_soon |= follow && file.0.may_grow() && sample.records == 0 && !sample.is_refused;
            sample
        };
        match naming {
            _ if named.is_empty() => {}
            Naming::Fixed => named.clear(),
            Naming::Keys => {
                let (rows, unset) = (sample(&self.in_record).rows, self.unset(&named));
                named.retain(|(place, _)| {
                    let has = |at: usize| rows.iter().any(|row| unset.is_set(*place, &row[at]));
                    !self.in_record.binary_search(place).is_ok_and(has)
                });
            }
            Naming::Header => named.retain(|(place, _)| sample(&[*place]).is_refused),
            Naming::Position => {
                // Writers leave out the columns of the innermost folders.
                let most = named.len().min(self.in_record.len() - 1);
                let counts = [0].into_iter().chain((1..=most).rev());
                // A bad record may have any number of fields, so the majority decides.
                let rows =
                    |count: &usize| Reverse(sample(&self.without(&named[..*count])).rows.len());
                let count = counts.min_by_key(rows);
                named.truncate(count.unwrap_or(0));
            }
        }
        failure.map_or(Ok((!is_too_soon).then_some(named)), |error| Err(error.into()))
    }

    /// Reads a file's first records as if it had these columns. The error is the reader's. Damage
    /// is left to whoever reads the file for good.
    fn sample(
        &self,
        places: &[usize],
        (file, path): (&Opened, &Path),
        follow: bool,
        sample: &mut Sample,
    ) -> Result<()> {
        let (columns, needed) = (self.columns(places).0, vec![Needed::Yes; places.len()]);
        let mut reader = Reader::new(&self.spec.serde, &columns, &needed, &self.zone, None)?;
        let Ok(mut bytes) = file.reopen(path).and_then(|file| unpack::unpacked(file, path)) else {
            // It counts as a record, so that nobody waits for one.
            sample.records += 1;
            return Ok(());
        };
        while sample.records < SAMPLED_RECORDS {
            let filled = reader.fill(&mut bytes, 8 << 10);
            let is_end = !filled.as_ref().is_ok_and(|count| *count > 0);
            let waits = follow && file.may_grow() && Packing::of(path).is_none();
            match filled {
                Err(error) if !format::is_damage(&error) => sample.failure = Some(error),
                Err(error) if !unpack::is_cut_short(&error) => sample.records += 1,
                Ok(0) if !waits => reader.finish(),
                _ => {}
            }
            reader.read(u64::MAX, true, sample)?;
            if is_end {
                break;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct Sample {
    records: usize,
    rows: Vec<Vec<Value>>,
    /// The file cannot be read so at all, as when its header lacks a column.
    is_refused: bool,
    /// Its bytes could not be got at, so the sample shows nothing.
    failure: Option<io::Error>,
}

impl Receiver for Sample {
    fn row(&mut self, row: &[Value], _: &[u8], _: u64) -> bool {
        self.records += 1;
        if self.records <= SAMPLED_RECORDS {
            self.rows.push(row.to_vec());
        }
        true
    }

    fn reject(&mut self, _: String, _: &[u8], _: u64) {
        self.records += 1;
    }

    fn warn(&mut self, _: &str, _: u64) {}
}
