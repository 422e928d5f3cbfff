//! What keeps a call from threads, or from a device.

use super::Loop;
use super::registry::Found;
use super::slow::Slow;
use crate::base::{Access, Options, Target};
use crate::pattern::{ArgPattern, Kind, Pattern, Retyped};

const OWN_SUM: &str = "LOP2_REPRODUCIBLE is set, and it has a sum of the program's own type; sum numbers instead";

pub struct Obstacles {
    to_threads: Option<Slow>,
    pub to_device: Option<Slow>,
}

impl Obstacles {
    pub fn of(found: &Result<Found, Slow>, call: &Loop<'_>, pattern: &Pattern, options: &Options) -> Self {
        let translated = match found {
            Ok(found) => &found.translated,
            Err(why) => return Self { to_threads: Some(why.clone()), to_device: Some(why.clone()) },
        };
        let position =
            |test: fn(&ArgPattern) -> bool| pattern.0.iter().position(|it| it.kind == Kind::Global && test(it));
        let carried = position(|arg| arg.access == Access::ReadWrite).map(Slow::CarriedGlobal);
        let to_threads = translated.serial_reason.clone().map(Slow::Translator).or(carried);
        let is_opaque_reduction = |arg: &ArgPattern| {
            arg.retyped == Some(Retyped::Bytes) && matches!(arg.access, Access::Increment | Access::Min | Access::Max)
        };
        let to_device = (to_threads.clone())
            .or_else(|| translated.device_source.clone().err().map(Slow::Translator))
            .or_else(|| position(is_opaque_reduction).map(Slow::RetypedReduction))
            .or_else(|| pattern.obstacle_to_devices().map(Slow::Launch))
            .or_else(|| (options.reproducible && call.sums_an_own_type()).then_some(Slow::Launch(OWN_SUM)));
        Self { to_threads, to_device }
    }

    /// Where the call runs and why, if that is not where `target` would have it.
    pub fn for_target(&self, target: Target) -> Option<(&'static str, &Slow)> {
        match (&self.to_threads, &self.to_device) {
            _ if target == Target::Sequential => None,
            (Some(why), _) if target.is_device() => Some(("on the CPU, on one thread", why)),
            (Some(why), _) => Some(("on one thread", why)),
            (None, Some(why)) if target.is_device() => Some(("on the CPU", why)),
            _ => None,
        }
    }
}
