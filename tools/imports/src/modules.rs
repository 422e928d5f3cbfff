//! Reads a crate's modules, and finds which one defines each name that another mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Item, UseTree, Visibility};

/// A path as Rust writes it, or a module's from the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// The names that it defines.
    items: BTreeSet<String>,
    /// What each imported name stands for.
    imports: BTreeMap<String, Segments>,
    /// The modules that it imports whole.
    globs: Vec<Segments>,
    /// The paths that it depends on. To pass a name on with `pub use` is not to depend on it.
    mentions: BTreeSet<Segments>,
}

/// A mention, in one module, of something that another defines.
pub struct Dependency {
    pub from: Segments,
    pub to: Segments,
    pub name: String,
}

/// A crate, without its tests.
#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Segments, Module>,
}

impl Crate {
    /// Reads the crate whose `lib.rs` or `main.rs` is `root`.
    pub fn read(root: &Path) -> Result<Self, Box<dyn Error>> {
        let mut this = Self::default();
        this.read_file(root, &root.with_file_name(""), Vec::new())?;
        Ok(this)
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        let mut found = Vec::new();
        for (from, module) in &self.modules {
            for mention in &module.mentions {
                if let Some((to, Some(name))) = self.resolve(from, mention) {
                    found.push(Dependency { from: from.clone(), to, name });
                }
            }
        }
        found
    }

    /// Reads a module whose children are in `folder`.
    fn read_file(&mut self, file: &Path, folder: &Path, path: Segments) -> Result<(), Box<dyn Error>> {
        let text = fs::read_to_string(file).map_err(|error| format!("{}: {error}", file.display()))?;
        let mut module = Module::default();
        for item in syn::parse_file(&text)?.items {
            match item {
                _ if is_for_tests(&item) => {}
                Item::Mod(child) if child.content.is_none() => {
                    let name = child.ident.to_string();
                    let child_path = [&path[..], std::slice::from_ref(&name)].concat();
                    for file in files_of(&name, &child.attrs, folder) {
                        self.read_file(&file, &folder.join(&name), child_path.clone())?;
                    }
                }
                Item::Use(import) => module.import(&import.tree, Vec::new(), &import.vis),
                item => {
                    module.items.extend(name_of(&item));
                    module.scan(item.into_token_stream());
                }
            }
        }
        // Which of two files with one name is compiled can depend on a feature.
        let known = self.modules.entry(path).or_default();
        known.items.extend(module.items);
        known.imports.extend(module.imports);
        known.globs.extend(module.globs);
        known.mentions.extend(module.mentions);
        Ok(())
    }

    /// Follows a path from a module, to a module of this crate or to an item that one defines.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<(Segments, Option<String>)> {
        let mut at = from.clone();
        for segment in path {
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => at.truncate(at.len().checked_sub(1)?),
                "self" => {}
                name => match self.look_up(&at, name)? {
                    (module, None) => at = module,
                    item => return Some(item),
                },
            }
        }
        Some((at, None))
    }

    fn look_up(&self, within: &Segments, name: &str) -> Option<(Segments, Option<String>)> {
        let module = self.modules.get(within)?;
        let child = [&within[..], &[name.to_owned()]].concat();
        if self.modules.contains_key(&child) {
            return Some((child, None));
        }
        if module.items.contains(name) {
            return Some((within.clone(), Some(name.to_owned())));
        }
        if let Some(path) = module.imports.get(name) {
            // `use foo::foo` names another crate.
            return if path[0] == name { None } else { self.resolve(within, path) };
        }
        let is_ours = |glob: &&Segments| {
            let child = [&within[..], &glob[..1]].concat();
            matches!(glob[0].as_str(), "crate" | "super" | "self") || self.modules.contains_key(&child)
        };
        module.globs.iter().filter(is_ours).find_map(|glob| match self.resolve(within, glob)? {
            (source, None) if self.modules[&source].items.contains(name) => Some((source, Some(name.to_owned()))),
            (source, None) if source.starts_with(within) => self.look_up(&source, name),
            _ => None,
        })
    }
}

impl Module {
    fn import(&mut self, tree: &UseTree, mut path: Segments, visibility: &Visibility) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path, visibility);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.import(tree, path.clone(), visibility);
                }
                return;
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) if name.ident == "self" => path.last().cloned().unwrap_or_default(),
            UseTree::Name(name) => {
                path.push(name.ident.to_string());
                name.ident.to_string()
            }
            UseTree::Rename(renamed) => {
                path.push(renamed.ident.to_string());
                renamed.rename.to_string()
            }
        };
        if matches!(visibility, Visibility::Inherited) {
            self.mentions.insert(path.clone());
        }
        self.imports.insert(name, path);
    }

    /// Notes the paths in an item. It goes by tokens, so that it sees into macros' arguments.
    fn scan(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) if colons == 2 => {
                    path.push(name.to_string());
                    colons = 0;
                }
                other => {
                    self.mention(std::mem::take(&mut path));
                    colons = 0;
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.scan(group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.mention(path);
    }

    fn mention(&mut self, path: Segments) {
        // A lone word in lower case is most likely a variable or a field.
        if path.len() > 1 || path.first().is_some_and(|name| name.starts_with(char::is_uppercase)) {
            self.mentions.insert(path);
        }
    }
}

/// A module has several files if `#[cfg_attr(…, path = "…")]` chooses among them.
fn files_of(module: &str, attributes: &[Attribute], folder: &Path) -> Vec<PathBuf> {
    let text: String = attributes.iter().map(|attribute| attribute.meta.to_token_stream().to_string()).collect();
    let stated: Vec<_> = text.split("path = \"").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    if !stated.is_empty() {
        return stated.iter().map(|file| folder.join(file)).collect();
    }
    let file = folder.join(module).with_extension("rs");
    vec![if file.exists() { file } else { folder.join(module).join("mod.rs") }]
}

fn is_for_tests(item: &Item) -> bool {
    let attributes = match item {
        Item::Mod(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        _ => return false,
    };
    attributes.iter().any(|attribute| attribute.meta.to_token_stream().to_string() == "cfg (test)")
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Mod(item) => &item.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}
