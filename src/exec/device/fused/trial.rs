//! Times a chain's candidates part by part, on the program's own calls, and then takes the fastest parts of each.

use std::rc::Rc;

use super::route::{Part, Route, Stock};
use crate::base::Result;
use crate::device::{Method, Stretch, Timer};
use crate::schedule::FusionPlan;

/// Each candidate has a run for each of these: whether its warps merge their increments, where they have any.
const TRIES: [bool; 2] = [true, false];

/// A trial ends within this many calls, so that a short run has most of its time left to gain in.
const MOST_CALLS: usize = 7;

/// Between events a launch seems to take this much longer than it does in an unbroken queue or a graph.
const LAUNCH_SECONDS: f64 = 3e-6;
const LEAST_SECONDS: f64 = 1e-6;

/// What a stretch has timed.
#[derive(Clone, Copy)]
enum Subject {
    Loop(usize),
    Kernel { number: usize, merges: bool },
}

pub struct Trial {
    stock: Stock,
    /// Those that are still to run, the next one last.
    routes: Vec<Route>,
    /// Each with its launches.
    unread: Vec<(Subject, usize, Stretch)>,
    /// The shortest seconds so far.
    of_loops: Vec<f64>,
    of_kernels: Vec<f64>,
    /// Whether each kernel merged then.
    merges: Vec<bool>,
}

impl Trial {
    pub fn new(plan: &FusionPlan, stock: Stock) -> Self {
        let in_stock = |kernels: &Vec<usize>| kernels.iter().copied().filter(|&kernel| stock.has(kernel)).collect();
        let mut candidates: Vec<Vec<usize>> = plan.candidates.iter().map(in_stock).collect();
        candidates.retain(|kernels| !kernels.is_empty());
        candidates.dedup();
        // A plain loop may be trying a slow form of its own, so those run twice too if there is time.
        let plain = || stock.route(plan, &[], |_| false);
        let mut routes = Vec::from_iter((!candidates.is_empty()).then(plain));
        for merges in TRIES {
            routes.extend(candidates.iter().map(|kernels| stock.route(plan, kernels, |_| merges)));
        }
        routes.extend((1..MOST_CALLS).contains(&routes.len()).then(plain));
        let kernels = plan.kernels.len();
        Self {
            stock,
            routes,
            unread: Vec::new(),
            of_loops: vec![f64::INFINITY; plan.loops],
            of_kernels: vec![f64::INFINITY; kernels],
            merges: vec![false; kernels],
        }
    }

    /// The route for the next call, unless all have been timed.
    pub fn next_route(&mut self) -> Result<Option<Route>> {
        for (subject, launches, stretch) in self.unread.drain(..) {
            let seconds = (stretch.seconds()? - launches as f64 * LAUNCH_SECONDS).max(LEAST_SECONDS);
            match subject {
                Subject::Loop(at) => self.of_loops[at] = seconds.min(self.of_loops[at]),
                Subject::Kernel { number, merges } if seconds < self.of_kernels[number] => {
                    self.of_kernels[number] = seconds;
                    self.merges[number] = merges;
                }
                Subject::Kernel { .. } => {}
            }
        }
        Ok(self.routes.pop())
    }

    /// Queues a part of that route by `run`, and times it.
    pub fn time(&mut self, part: &Part, timer: &Rc<Timer>, run: impl FnOnce() -> Result<()>) -> Result<()> {
        let (subject, launches) = match part {
            Part::Loop(at) => (Subject::Loop(*at), 1),
            Part::Kernel(kernel) => {
                (Subject::Kernel { number: kernel.number, merges: kernel.merges }, 1 + kernel.plan.hoisted.len())
            }
        };
        let stretch = timer.start(Method::Events)?;
        run()?;
        stretch.stop()?;
        self.unread.push((subject, launches, stretch));
        Ok(())
    }

    pub fn fastest(&self, plan: &FusionPlan) -> Route {
        let mut of_kernels = self.of_kernels.clone();
        // Those run only where they help the others.
        for &single in &plan.singles {
            of_kernels[single] = f64::INFINITY;
        }
        self.stock.route(plan, &plan.fastest(&of_kernels, &self.of_loops), |kernel| self.merges[kernel])
    }
}
