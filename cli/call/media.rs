//! Common media types and their extensions.

/// One string and not a table of them: each pointer in a table is relocated at every start of the program.
const TYPES: &str = "\
    application/gzip gz,application/json json,application/msword doc,application/pdf pdf,application/rtf rtf,\
    application/vnd.ms-excel xls,application/vnd.openxmlformats-officedocument.presentationml.presentation pptx,\
    application/vnd.openxmlformats-officedocument.spreadsheetml.sheet xlsx,\
    application/vnd.openxmlformats-officedocument.wordprocessingml.document docx,application/x-tar tar,\
    application/xml xml,application/yaml yaml yml,application/zip zip,audio/flac flac,audio/mp4 m4a,audio/mpeg mp3,\
    audio/ogg ogg opus,audio/wav wav,image/avif avif,image/bmp bmp,image/gif gif,image/heic heic,image/jpeg jpg jpeg,\
    image/png png,image/svg+xml svg,image/tiff tiff tif,image/webp webp,message/rfc822 eml,text/calendar ics,\
    text/css css,text/csv csv,text/html html htm,text/javascript js mjs,text/markdown md,text/plain txt log,\
    text/vcard vcf,video/mp4 mp4,video/quicktime mov,video/webm webm";

pub fn type_of(file_name: &str) -> &'static str {
    let extension = file_name.rsplit_once('.').unwrap_or_default().1;
    let found = types().find(|(_, known)| known.split(' ').any(|known| known.eq_ignore_ascii_case(extension)));
    found.map_or("application/octet-stream", |(media_type, _)| media_type)
}

pub fn extension_for(media_type: &str) -> Option<&'static str> {
    let essence = media_type.split(';').next()?.trim();
    types().find(|(known, _)| known.eq_ignore_ascii_case(essence))?.1.split(' ').next()
}

fn types() -> impl Iterator<Item = (&'static str, &'static str)> {
    TYPES.split(',').filter_map(|entry| entry.split_once(' '))
}
