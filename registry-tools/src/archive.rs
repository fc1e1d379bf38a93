//! The package file: a gzipped tar of regular files, which is unpacked in memory and never on disk.

use std::{
    collections::BTreeMap,
    io::{self, Read},
};

use bytes::Bytes;
use flate2::{Compression, GzBuilder, bufread::GzDecoder};
use switchboard_caps::{Code, Error, Result, settings::Limit};
use switchboard_manifests::Package;
use tar::{Archive, Builder, EntryType, Header};

pub const EXTENSION: &str = "tgz";
const MAX_ENTRIES: usize = 1000;
/// Room for each entry's header, long name and padding.
const FRAMING_BYTES: u64 = MAX_ENTRIES as u64 * 4096;

/// The same files always give the same bytes: their order is fixed, and no time, owner or mode is kept.
pub fn pack(package: &Package) -> Vec<u8> {
    let pack = || {
        let mut archive = Builder::new(GzBuilder::new().write(Vec::new(), Compression::default()));
        for (path, bytes) in &package.files {
            let mut header = Header::new_gnu();
            header.set_entry_type(EntryType::Regular);
            header.set_size(bytes.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            archive.append_data(&mut header, path, &bytes[..])?;
        }
        archive.into_inner()?.finish()
    };
    pack().expect("the paths were checked, and writing to memory does not fail")
}

/// The most that an archive within `limit` can take, packed or as a tar stream.
pub fn max_packed_bytes(limit: &Limit) -> u64 {
    limit.value() + FRAMING_BYTES
}

pub(crate) fn unpack(packed: &[u8], limit: &Limit) -> Result<BTreeMap<String, Bytes>> {
    let too_large = || limit.exceeded("the package");
    if packed.len() as u64 > max_packed_bytes(limit) {
        return Err(too_large());
    }
    let mut stream = GzDecoder::new(packed).take(max_packed_bytes(limit));
    let files = read_entries(&mut stream, limit);
    // The checksum is at the very end.
    let files = files.and_then(|files| io::copy(&mut stream, &mut io::sink()).map(|_| files).map_err(unreadable));
    if stream.limit() == 0 {
        return Err(too_large());
    }
    files.map(without_common_folder)
}

fn read_entries(stream: impl Read, limit: &Limit) -> Result<BTreeMap<String, Bytes>> {
    let (mut files, mut size) = (BTreeMap::new(), 0u64);
    for (count, entry) in Archive::new(stream).entries().map_err(unreadable)?.enumerate() {
        if count == MAX_ENTRIES {
            return Err(refused(format!("it has more than {MAX_ENTRIES} entries")));
        }
        let mut entry = entry.map_err(unreadable)?;
        size = size.saturating_add(entry.size());
        limit.check("the package", size)?;
        let kind = entry.header().entry_type();
        let name = entry.path_bytes();
        let name = str::from_utf8(&name).map_err(unreadable)?;
        let path = name.strip_prefix("./").unwrap_or(name);
        let path = if kind.is_dir() { path.strip_suffix('/').unwrap_or(path) } else { path };
        if kind.is_pax_global_extensions() || (kind.is_dir() && matches!(name, "." | "./")) {
            continue;
        }
        if !Package::is_safe_path(path) {
            return Err(refused(format!(
                "the path {:?} does not stay inside it",
                switchboard_caps::text::clip(name, 200)
            )));
        }
        let path = path.to_owned();
        match kind {
            EntryType::Directory => {}
            EntryType::Regular if files.contains_key(&path) => return Err(refused(format!("it holds {path} twice"))),
            EntryType::Regular => {
                let mut bytes = vec![0; entry.size() as usize];
                entry.read_exact(&mut bytes).map_err(unreadable)?;
                files.insert(path, bytes.into());
            }
            _ => return Err(refused(format!("{path} is a link or a special file"))),
        }
    }
    Ok(files)
}

/// `tar czf notes.tgz notes` puts everything under `notes/`.
fn without_common_folder(files: BTreeMap<String, Bytes>) -> BTreeMap<String, Bytes> {
    let folders =
        files.keys().filter_map(|path| path.split_once('/')).filter(|(_, rest)| *rest == Package::MANIFEST_FILE);
    match folders.collect::<Vec<_>>()[..] {
        [(folder, _)] if !files.contains_key(Package::MANIFEST_FILE) => {
            let inside = |path: &str| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
            files.iter().filter_map(|(path, bytes)| Some((inside(path)?, bytes.clone()))).collect()
        }
        _ => files,
    }
}

fn refused(why: String) -> Error {
    Error::new(Code::Damaged, format!("the package is refused: {why}"))
        .hint("`switchboard registry pack` makes a package file from a plugin's folder")
}

fn unreadable(error: impl ToString) -> Error {
    refused(format!(
        "it is not a whole gzipped tar archive ({})",
        switchboard_caps::text::clip(&error.to_string(), 200)
    ))
}
