//! Cubic spline interpolation with not-a-knot ends.

pub struct Spline {
    points: Vec<[f64; 2]>,
    slopes: Vec<f64>,
}

impl Spline {
    /// Takes four or more points, in rising order of x.
    pub fn through(points: Vec<[f64; 2]>) -> Self {
        let mut spline = Self { points, slopes: Vec::new() };
        // Elimination on the tridiagonal equations.
        let mut uppers = Vec::new();
        let mut upper = 0.0;
        let mut slope = 0.0;
        for point in 0..spline.points.len() {
            let ([below, on, above], value) = spline.equation(point);
            let pivot = on - below * upper;
            upper = above / pivot;
            slope = (value - below * slope) / pivot;
            uppers.push(upper);
            spline.slopes.push(slope);
        }
        for point in (0..spline.points.len() - 1).rev() {
            spline.slopes[point] -= uppers[point] * spline.slopes[point + 1];
        }
        spline
    }

    pub fn at(&self, x: f64) -> f64 {
        let piece = self.points[1..self.points.len() - 1].partition_point(|point| point[0] <= x);
        let (h, chord) = self.piece(piece);
        let [left, y] = self.points[piece];
        let slope = self.slopes[piece];
        let t = x - left;
        let excess = (slope + self.slopes[piece + 1] - 2.0 * chord) / h;
        y + t * (slope + t * ((chord - slope) / h - excess + t * excess / h))
    }

    /// The length along x, and the slope of the chord.
    fn piece(&self, piece: usize) -> (f64, f64) {
        let [x0, y0] = self.points[piece];
        let [x1, y1] = self.points[piece + 1];
        (x1 - x0, (y1 - y0) / (x1 - x0))
    }

    /// The second derivative is continuous at each inner point, and the third is too next to each end.
    fn equation(&self, point: usize) -> ([f64; 3], f64) {
        let last = self.points.len() - 1;
        if point > 0 && point < last {
            let (a, before) = self.piece(point - 1);
            let (b, after) = self.piece(point);
            return ([b, 2.0 * (a + b), a], 3.0 * (b * before + a * after));
        }
        let [(a, outer), (b, inner)] = if point == 0 { [0, 1] } else { [last - 1, last - 2] }.map(|at| self.piece(at));
        let value = ((3.0 * a + 2.0 * b) * b * outer + a * a * inner) / (a + b);
        (if point == 0 { [0.0, b, a + b] } else { [a + b, b, 0.0] }, value)
    }
}
