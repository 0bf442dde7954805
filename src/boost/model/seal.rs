//! The checksum that ends a saved model or checkpoint.

use serde::Serialize;

/// The JSON object of `value`, with a last field that has the CRC-32 of all bytes before it.
pub(crate) fn sealed(value: &impl Serialize) -> String {
    let mut json = open_object(value);
    json += &ending(&checksum(json.as_bytes()));
    json
}

/// Checks `json`, which was parsed into `value` and the `stated` checksum.
pub(crate) fn verify(
    json: &[u8],
    value: &impl Serialize,
    stated: Option<&str>,
) -> Result<(), String> {
    let stated = stated.ok_or("it is damaged: its checksum is gone")?;
    let found = match json.trim_ascii_end().strip_suffix(ending(stated).as_bytes()) {
        Some(bytes) => checksum(bytes),
        // An editor has laid it out anew, so only its values can be compared.
        None => checksum(open_object(value).as_bytes()),
    };
    match found == stated {
        true => Ok(()),
        false => Err("it is damaged or was edited: its checksum does not match its content".into()),
    }
}

fn open_object(value: &impl Serialize) -> String {
    let mut json = serde_json::to_string(value).expect("it has no map whose keys could fail");
    json.pop();
    json
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:08x}", crc32fast::hash(bytes))
}

fn ending(checksum: &str) -> String {
    format!(",\"checksum\":\"{checksum}\"}}")
}
