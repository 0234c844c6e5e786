//! Checks that the published crates still have every public item and feature of the last release.
//!
//! The API is read from rustdoc's pages, a line for each item. Those leave out what is `#[doc(hidden)]`, name an item
//! by its public path, and are there already after the step `docs`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::workspace::{Workspace, cargo, root};
use crate::{Result, run};

const RELEASED: &str = "xtask/released-api.txt";

/// Writes rustdoc's pages. A warning is an error.
pub fn document(_: &Workspace) -> Result {
    run(cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-Dwarnings"))
}

pub fn check(workspace: &Workspace) -> Result {
    document(workspace)?;
    let mut today = BTreeSet::new();
    for package in workspace.published() {
        today.extend(package.features.keys().map(|feature| format!("{}: feature {feature}", package.name)));
        let library = package.targets.iter().find(|target| target.doc).ok_or("a published crate has no docs")?;
        read_module(&workspace.target_dir.join("doc").join(&library.name), &library.name, &mut today)?;
    }
    let listing = workspace.target_dir.join("api.txt");
    fs::write(&listing, today.iter().map(|line| format!("{line}\n")).collect::<String>())?;

    let released = fs::read_to_string(root().join(RELEASED))?;
    let lost: Vec<_> = released.lines().filter(|line| !today.contains(*line)).collect();
    if lost.is_empty() {
        return Ok(());
    }
    Err(format!(
        "these parts of the released API are gone or have changed:\n  {}\nPut them back. If no program can break, \
         as when a bound is only loosened, replace each line of {RELEASED} with its new form in {}.",
        lost.join("\n  "),
        listing.display()
    )
    .into())
}

fn read_module(dir: &Path, module: &str, api: &mut BTreeSet<String>) -> Result {
    for entry in fs::read_dir(dir)? {
        let file = entry?.path();
        // A page is named `KIND.NAME.html`, and a module's own is `index.html`.
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let path = stem.split_once('.').map_or(module.to_owned(), |(_, name)| format!("{module}::{name}"));
        if file.is_dir() {
            read_module(&file, &format!("{module}::{stem}"), api)?;
        } else if file.extension().is_some_and(|extension| extension == "html") {
            api.extend(items(&fs::read_to_string(&file)?).iter().map(|item| format!("{path}: {item}")));
        }
    }
    Ok(())
}

macro_rules! regex {
    ($pattern:literal) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &*REGEX
    }};
}

/// What a page declares: its item, and that item's fields, variants, methods and trait implementations.
fn items(page: &str) -> Vec<String> {
    // What comes through `Deref` or a blanket implementation belongs to another crate.
    let page = page.split(r#"id="blanket-implementations""#).next().unwrap_or(page);
    let own: String = page.split("<h2 ").filter(|part| !part.starts_with(r#"id="deref-methods"#)).collect();

    let parts = regex!(
        r#"(?sx)
        <pre\ class="rust\ item-decl">(?<declaration>.*?)</pre>
        | <(?:dt|span)\ id="(?:reexport|structfield|variant\.(?<variant>\w+)\.field)\..*?<code>(?<field>.*?)</code>
        | <section\ id="[^"]*"\ class="(?<class>[^"]*)">.*?class="code-header">(?<header>.*?)</h[34]>"#
    );
    let (mut items, mut block) = (Vec::new(), String::new());
    for part in parts.captures_iter(&own) {
        let text = |name| part.name(name).map_or(String::new(), |found| plain(found.as_str()));
        let (declaration, header) = (text("declaration"), text("header"));
        match &*text("class") {
            "" if declaration.is_empty() => items.push(format!("{} {}", text("variant"), text("field")).trim().into()),
            // Where members may be added, each has a line of its own. Elsewhere a new one is a change.
            "" if regex!(r"^#\[(non_exhaustive|derive)|private fields|\btrait |^macro").is_match(&declaration) => {
                items.push(regex!(r" ?(\{.*|\(/\*.*?\*/\)|;)").replace_all(&declaration, "").into())
            }
            "" => items.push(declaration),
            "impl" => {
                // No program on stable Rust relies on these, or on a trait's absence.
                if header.contains(" for ")
                    && !regex!(r"!| (Drop|Freeze|UnsafeUnpin|Structural\w+) for").is_match(&header)
                {
                    items.push(header.clone());
                }
                block = header + ": ";
            }
            "method trait-impl" => {}
            _ => items.push(format!("{block}{header}")),
        }
    }
    // The members of another crate's item are that crate's to keep.
    if !regex!(r#"sub-heading"><a class="src" href="\.\./"#).is_match(page) && !page.contains("rustdoc mod") {
        items.truncate(1);
    }
    items
}

/// Rust code without its markup, its line breaks, and the names of parameters.
fn plain(html: &str) -> String {
    let text = regex!(r"<summary.*?</summary>|<[^>]*>|ⓘ").replace_all(&html.replace("<div", " <div"), "").into_owned();
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&#39;", "'").replace("&amp;", "&");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")");
    let text = text.trim_end_matches(',');
    if text.contains("fn ") { regex!(r"(\(|, )[a-z_]\w*: ").replace_all(text, "$1").into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::scratch;

    /// Items as released, and as they are today. The first six changes can break a program.
    const CHANGES: [(&str, &str); 10] = [
        ("pub fn removed() {}", ""),
        ("pub fn hidden() {}", "#[doc(hidden)] pub fn hidden() {}"),
        ("pub fn widened(_: u32) {}", "pub fn widened(_: u64) {}"),
        ("pub enum Closed { A }", "pub enum Closed { A, B }"),
        ("pub struct Unsent(u8);", "pub struct Unsent(*const u8);"),
        (
            "pub struct Bound<T>(T); impl<T> Bound<T> { pub fn get() {} }",
            "pub struct Bound<T>(T); impl<T: Copy> Bound<T> { pub fn get() {} }",
        ),
        ("#[doc(hidden)] pub fn internal() {}", ""),
        ("pub fn renamed(a: u8) {}", "pub fn renamed(b: u8) {}"),
        ("pub struct Moved;", "mod inner { pub struct Moved; } pub use inner::Moved;"),
        ("#[non_exhaustive] pub enum Open { A }", "#[non_exhaustive] pub enum Open { A, B }"),
    ];

    fn api_of(source: [&str; CHANGES.len()]) -> Result<BTreeSet<String>> {
        let (dir, mut api) = (scratch::folder("api")?, BTreeSet::new());
        fs::write(dir.join("lib.rs"), source.join("\n"))?;
        run(Command::new("rustdoc").current_dir(&dir).args(["--edition=2024", "lib.rs"]))?;
        read_module(&dir.join("doc/lib"), "lib", &mut api)?;
        fs::remove_dir_all(dir)?;
        Ok(api)
    }

    #[test]
    fn only_changes_that_can_break_a_program_lose_a_line() -> Result {
        let (released, today) = (api_of(CHANGES.map(|change| change.0))?, api_of(CHANGES.map(|change| change.1))?);
        let lost: BTreeSet<_> = released.difference(&today).filter_map(|line| line.split(": ").next()).collect();
        let broken = ["lib::Bound", "lib::Closed", "lib::Unsent", "lib::hidden", "lib::removed", "lib::widened"];
        assert_eq!(lost, broken.into());
        Ok(())
    }
}
