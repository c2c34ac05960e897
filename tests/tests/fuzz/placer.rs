//! Scatters the instructions of a module over devices.

use fastrand::Rng;
use hlojit::DeviceSet;

/// A printed module with random requests and control dependencies, and devices that can meet them.
///
/// An instruction may have a spec or a neighbour, but never both, so no group has specs that conflict.
pub fn scatter(printed: &str, rng: &mut Rng) -> (String, DeviceSet) {
    let (count, is_soft) = (rng.usize(1..=5), rng.bool());
    let devices = DeviceSet::named((0..count).map(|device| format!("/task:{}/cpu:{}", device % 2, device / 2)));
    let (before, entry) = printed.split_at(printed.find("\nENTRY ").expect("a printed module marks its entry"));
    let name = |line: &str| Some(line.split_once(" = ")?.0.rsplit('%').next()?.to_owned());
    let names = Vec::from_iter(entry.lines().filter_map(name));
    let (mut text, mut place) = (before.to_owned(), 0);
    for line in entry.lines() {
        text += line;
        if name(line).is_some() {
            if place > 0 && rng.u8(..8) == 0 {
                text += &format!(", control-predecessors={{{}}}", names[rng.usize(..place)]);
            }
            let request = |device: String| format!(", frontend_attributes={{device=\"{device}\"}}");
            let device = rng.usize(..count);
            text += &match rng.u8(..10) {
                0..3 => request(format!("/task:{}/cpu:{}", device % 2, device / 2)),
                3 => request(format!("/task:{}", device % 2)),
                4 => request(format!("@{}", names[rng.usize(..names.len())])),
                5 => format!(", sharding={{maximal device={device}}}"),
                6 if is_soft => request("/job:absent".into()),
                _ => String::new(),
            };
            place += 1;
        }
        text += "\n";
    }
    (text, devices.soft_placement(is_soft))
}
