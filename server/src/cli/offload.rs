//! `addend offload`: lists, extracts and packs the images in LLVM's offload containers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use addend_analysis::Language;
use addend_linker_core::offload::{self, Found, ImageKind, OffloadImage, Version};
use addend_syntax::{Disk, Files};
use anyhow::{Context, bail, ensure};

use super::print::{Format, Record, json_line, printable, table, to_stdout};
use super::{Usage, keep_input};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the images in a file
    List {
        #[command(flatten)]
        selection: Selection,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Write images to files of their own
    Extract {
        #[command(flatten)]
        selection: Selection,
        /// The file for the one image that is selected; without it each is named after FILE, its index and its target
        #[arg(short, long)]
        output: Option<PathBuf>,
    },
    /// Pack images into a file of containers
    Pack {
        /// `file=PATH,triple=TRIPLE`, and optionally `kind`, `image`, `flags`, `arch` and any other keys
        #[arg(long = "image", value_name = "KEY=VALUE,...", required = true, value_parser = pairs)]
        images: Vec<Pairs>,
        /// LLVM 22 reads only version 1
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2))]
        container_version: u8,
        #[arg(short, long)]
        output: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// A file of containers, or an object, program, archive or source file that embeds some
    file: PathBuf,
    /// Only the image with this index, counted from 0
    #[arg(long)]
    index: Option<usize>,
    /// Only the images with these values, such as `arch=sm_80` or `kind=hip`
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = pairs)]
    image: Option<Pairs>,
}

type Pairs = Vec<(String, String)>;

fn pairs(text: &str) -> Result<Pairs, String> {
    let pair = |pair: &str| match pair.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(format!("`{pair}` is not KEY=VALUE")),
    };
    text.split(',').map(pair).collect()
}

pub fn run(verb: Verb) -> anyhow::Result<ExitCode> {
    match verb {
        Verb::List { selection, format } => {
            let images = selection.images()?;
            return to_stdout(|out| match format {
                Format::Json => images.iter().try_for_each(|image| json_line(out, image)),
                Format::Text => {
                    writeln!(
                        out,
                        "{}: {} offload images",
                        printable(&selection.file.to_string_lossy()),
                        images.len()
                    )?;
                    table(out, "Images", &images)
                }
            });
        }
        Verb::Extract { selection, output } => extract(&selection, output)?,
        Verb::Pack { images, container_version, output } => {
            let images: Vec<_> =
                images.into_iter().map(|pairs| image_to_pack(pairs, &output)).collect::<Result<_, _>>()?;
            write(
                &output,
                &offload::write(&images, if container_version == 1 { Version::One } else { Version::Two }),
            )?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write(path: &Path, data: &[u8]) -> anyhow::Result<()> {
    fs::write(path, data).with_context(|| format!("cannot write {}", path.display()))
}

fn extract(selection: &Selection, output: Option<PathBuf>) -> anyhow::Result<()> {
    let images = selection.images()?;
    ensure!(!images.is_empty(), "{} has no such offload image", selection.file.display());
    match (output, &images[..]) {
        (Some(output), [only]) => {
            keep_input(&selection.file, &output)?;
            return write(&output, &only.contents.data);
        }
        (Some(_), _) => {
            bail!(Usage(format!("{} images are selected: choose one with --index or --image", images.len())))
        }
        (None, _) => {}
    }
    let stem = selection.file.file_stem().unwrap_or_default().to_string_lossy();
    for Listed { index, contents, .. } in &images {
        // The strings come from the file, so they get no say in which folder is written to.
        let target = [contents.get("triple"), contents.get("arch")].join("-");
        let target: String =
            target.chars().filter(|it| it.is_ascii_alphanumeric() || "-_".contains(*it)).take(100).collect();
        let name = format!(
            "{}.{}",
            format!("{stem}-{index}-{target}").trim_end_matches('-'),
            contents.kind.extension()
        );
        write(Path::new(&name), &contents.data)?;
        println!("{}", printable(&name));
    }
    Ok(())
}

fn image_to_pack(pairs: Pairs, output: &Path) -> anyhow::Result<OffloadImage> {
    let (mut image, mut file, mut kind) = (OffloadImage::default(), None, None);
    for (key, value) in pairs {
        let wrong = |problem: String| Usage(format!("wrong `{key}` in --image: {problem}"));
        match key.as_str() {
            "file" => file = Some(PathBuf::from(value)),
            "kind" => image.offload_kind = value.parse().map_err(wrong)?,
            "image" => kind = Some(value.parse().map_err(wrong)?),
            "flags" => {
                image.flags = value.parse().map_err(|_| wrong(format!("`{value}` is not a 32-bit number")))?
            }
            // As with LLVM's tool, a key that is given again adds to a list.
            _ => match image.strings.iter_mut().find(|(known, _)| *known == key) {
                Some((_, list)) => *list += &format!(",{value}"),
                None => image.strings.push((key, value)),
            },
        }
    }
    let needed = || Usage("each --image needs `file=` and `triple=`".into());
    let file = file.filter(|_| !image.get("triple").is_empty()).ok_or_else(needed)?;
    keep_input(&file, output)?;
    image.data = Disk.read(&file).with_context(|| format!("cannot read {}", file.display()))?.text;
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    image.kind = kind.unwrap_or_else(|| ImageKind::of_file(&extension, &image.data));
    Ok(image)
}

fn find(path: &Path) -> anyhow::Result<Vec<Found>> {
    let file = Disk.read(path)?;
    if !matches!(Language::of(path), Some(Language::Assembly | Language::Ir)) {
        return Ok(offload::find(&file)?);
    }
    let containers = addend_analysis::offload_containers(path).map_err(anyhow::Error::msg)?;
    Ok(containers.into_iter().map(|container| Found { member: None, container }).collect())
}

impl Selection {
    fn images(&self) -> anyhow::Result<Vec<Listed>> {
        let mut images =
            listed(find(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?);
        images.retain(|image| {
            self.index.is_none_or(|index| index == image.index)
                && self.image.iter().flatten().all(|(key, value)| image.contents.matches(key, value))
        });
        Ok(images)
    }
}

#[derive(serde::Serialize)]
struct Listed {
    index: usize,
    member: Option<String>,
    version: u8,
    image: String,
    kind: String,
    flags: u32,
    size: usize,
    strings: BTreeMap<String, String>,
    #[serde(skip)]
    contents: OffloadImage,
}

fn listed(found: Vec<Found>) -> Vec<Listed> {
    let images = found.into_iter().flat_map(|Found { member, container }| {
        container.images.into_iter().map(move |image| (member.clone(), container.version, image))
    });
    let list = |(index, (member, version, contents)): (usize, (_, Version, OffloadImage))| Listed {
        index,
        member,
        version: version as u8,
        image: contents.kind.to_string(),
        kind: contents.offload_kind.to_string(),
        flags: contents.flags,
        size: contents.data.len(),
        strings: contents.strings.iter().cloned().collect(),
        contents,
    };
    images.enumerate().map(list).collect()
}

impl Record for Listed {
    const HEADINGS: &'static [&'static str] =
        &[">index", "image", "kind", ">size", "triple", "arch", "other"];

    fn cells(&self) -> Vec<String> {
        let strings = self.strings.iter().filter(|(key, _)| !["triple", "arch"].contains(&key.as_str()));
        let mut other: Vec<String> = strings.map(|(key, value)| format!("{key}={value}")).collect();
        other.extend((self.flags != 0).then(|| format!("flags={}", self.flags)));
        other.extend(self.member.iter().map(|member| format!("in {member}")));
        let (triple, arch) = (self.contents.get("triple").to_owned(), self.contents.get("arch").to_owned());
        vec![
            self.index.to_string(),
            self.image.clone(),
            self.kind.clone(),
            self.size.to_string(),
            triple,
            arch,
            other.join(" "),
        ]
    }
}
