//! Timing, and the rows that report it.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Rounds go on until there have been both this many and this much time.
const ROUNDS: usize = 5;
const TIME: Duration = Duration::from_secs(2);

/// Samples, in ascending order.
pub struct Times(Vec<Duration>);

impl FromIterator<Duration> for Times {
    fn from_iter<T: IntoIterator<Item = Duration>>(samples: T) -> Times {
        let mut all: Vec<Duration> = samples.into_iter().collect();
        all.sort();
        Times(all)
    }
}

impl Times {
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() - 1) * percent / 100]
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }
}

pub fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// A command line with no quoting. The word `addend` is the binary under test, and one with a `|` goes to a shell.
pub fn command(folder: &Path, line: &str) -> Command {
    let words: Vec<&str> =
        if line.contains('|') { vec!["sh", "-c", line] } else { line.split_whitespace().collect() };
    let mut command =
        Command::new(if words[0] == "addend" { addend_tests::binary() } else { Path::new(words[0]) });
    command.args(&words[1..]).current_dir(folder);
    command
}

pub fn run(folder: &Path, line: &str) {
    let output = command(folder, line)
        .stdout(Stdio::null())
        .output()
        .unwrap_or_else(|error| panic!("{line}: {error}"));
    assert!(output.status.success(), "{line} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

/// The median time of each command. They take turns, so that a busy moment hits all alike.
pub fn medians(folder: &Path, lines: &[&str]) -> Vec<Duration> {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < ROUNDS || start.elapsed() < TIME {
        rounds.push(lines.iter().map(|line| timed(|| run(folder, line))).collect::<Vec<_>>());
    }
    (0..lines.len())
        .map(|index| rounds.iter().map(|round| round[index]).collect::<Times>().median())
        .collect()
}

fn peak_megabytes(folder: &Path, line: &str) -> u64 {
    let inner = command(folder, line);
    let mut time = Command::new("time");
    time.args(["-f", "%M"])
        .arg(inner.get_program())
        .args(inner.get_args())
        .current_dir(folder)
        .stdout(Stdio::null());
    let report = String::from_utf8_lossy(&time.output().expect("GNU time is installed").stderr).into_owned();
    report.lines().last().and_then(|kilobytes| kilobytes.parse::<u64>().ok()).expect("time reports the peak")
        / 1024
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn race_heading() {
    heading(&["Work", "addend", "Fastest peer", "Ratio"]);
}

/// Prints the row for our command and its peers, each with its name. Returns the ratio.
pub fn race(folder: &Path, work: &str, ours: &str, peers: &[(&str, &str)]) -> f64 {
    let lines: Vec<&str> = [ours].into_iter().chain(peers.iter().map(|(_, line)| *line)).collect();
    let times = medians(folder, &lines);
    let (theirs, (name, line)) = times[1..].iter().zip(peers).min().expect("there is a peer");
    let (own, other) = (peak_megabytes(folder, ours), peak_megabytes(folder, line));
    println!(
        "| {work} | {}, {own} MB | {name}: {}, {other} MB | {} |",
        show(times[0]),
        show(*theirs),
        ratio(times[0], *theirs)
    );
    theirs.div_duration_f64(times[0])
}

pub fn show(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.2} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1e3),
        seconds @ 0.0001.. => format!("{:.1} ms", seconds * 1e3),
        seconds @ 0.000_001.. => format!("{:.0} µs", seconds * 1e6),
        seconds => format!("{:.1} ns", seconds * 1e9),
    }
}

pub fn ratio(ours: Duration, theirs: Duration) -> String {
    let ratio = theirs.div_duration_f64(ours);
    format!("{ratio:.*}x", usize::from(ratio < 20.0))
}
