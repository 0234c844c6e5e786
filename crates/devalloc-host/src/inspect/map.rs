//! A picture of a heap, as SVG.

use std::fmt::{self, Formatter};

use devalloc::__internal::{GRANULE, Slab};

use crate::report::Digits;

/// A colour for each doubling of size, from 16 bytes to 32 KiB, and one for all larger blocks.
const COLOURS: [u32; 13] = [
    0x5b2a86, 0x8f6bd6, 0x1f4fb8, 0x3d9be9, 0x0b7f82, 0x2fc2a0, 0x3a8a2c, 0xa4c42a, 0xe9b306, 0xef7d1a, 0xd7352b,
    0xe05fae, 0x4a4f57,
];
const LARGER: usize = COLOURS.len() - 1;
const VACANT: u32 = 0xeceef1;

const MARGIN: usize = 24;
const WIDTH: usize = 896;
const MOST_CELLS: usize = 1024;
const LINE: usize = 20;

/// The slabs of one colour, in some stretch of the heap.
#[derive(Clone, Copy, Default)]
struct Share {
    slabs: u64,
    blocks: u64,
    bytes: u64,
}

/// Every slab of a heap. It displays as a picture whose size does not depend on their number.
pub struct Map {
    pub slab_size: u64,
    pub slabs: Vec<Slab>,
}

impl Map {
    fn shares(&self, slabs: &[Slab]) -> [Share; COLOURS.len()] {
        let mut shares = [Share::default(); _];
        for slab in slabs {
            let Slab::Used { size, blocks, bytes } = *slab else { continue };
            let colour = ((size / u64::from(GRANULE)).next_power_of_two().ilog2() as usize).min(LARGER);
            let (blocks, bytes) = (u64::from(blocks), u64::from(bytes));
            let share = &mut shares[colour];
            *share = Share { slabs: share.slabs + 1, blocks: share.blocks + blocks, bytes: share.bytes + bytes };
        }
        shares
    }

    fn size_of(&self, slabs: usize) -> Size {
        Size(slabs as u64 * self.slab_size)
    }

    /// Stacks, from the bottom, the live bytes of each colour, and then the rest of the slabs in use.
    fn cell(&self, f: &mut Formatter, slabs: &[Slab], [x, y, width, height]: [usize; 4]) -> fmt::Result {
        let shares = self.shares(slabs);
        // Rounding up keeps a lone block in sight.
        let pixels = |bytes: u64| (bytes * height as u64).div_ceil(self.size_of(slabs.len()).0) as usize;
        let commonest = (0..shares.len()).max_by_key(|&colour| shares[colour].slabs).unwrap_or(0);
        let in_use = pixels(shares.iter().map(|share| share.slabs * self.slab_size).sum());
        rectangle(f, [x, y, width, height - in_use], VACANT)?;
        rectangle(f, [x, y + height - in_use, width, in_use], pale(COLOURS[commonest]))?;
        let mut below = 0;
        for (share, colour) in shares.iter().zip(COLOURS) {
            let (bottom, top) = (pixels(below), pixels(below + share.bytes));
            rectangle(f, [x, y + height - top, width, top - bottom], colour)?;
            below += share.bytes;
        }
        Ok(())
    }

    /// The whole heap as one strip, with a bracket under the `shown` slabs.
    fn overview(&self, f: &mut Formatter, y: usize, shown: usize) -> fmt::Result {
        let count = self.slabs.len();
        let cells = (1..=count.min(WIDTH / 4)).rfind(|cells| WIDTH.is_multiple_of(*cells)).unwrap_or(1);
        for index in 0..cells {
            let slabs = &self.slabs[index * count / cells..(index + 1) * count / cells];
            self.cell(f, slabs, [MARGIN + index * WIDTH / cells, y, WIDTH / cells, LINE])?;
        }
        let (y, width) = (y + LINE + 2, (shown * WIDTH).div_ceil(count).max(3));
        writeln!(f, r#"<path d="M{MARGIN} {y}v5h{width}v-5" fill="none" stroke="black"/>"#)
    }

    /// A row for each colour in use.
    fn legend(&self, f: &mut Formatter, mut y: usize, shares: &[Share]) -> fmt::Result {
        let row = |f: &mut Formatter, y, [name, figures @ ..]: [&dyn fmt::Display; 5]| {
            text(f, MARGIN + 22, y, "start", name)?;
            (0..).zip(figures).try_for_each(|(column, figure)| text(f, 310 + 100 * column, y, "end", figure))
        };
        for (line, fill, meaning) in [
            (1, COLOURS[3], "live blocks"),
            (2, pale(COLOURS[3]), "free slots in slabs in use"),
            (3, VACANT, "free slabs"),
        ] {
            rectangle(f, [WIDTH - 190, y + line * LINE - 12, 14, 14], fill)?;
            text(f, WIDTH - 168, y + line * LINE, "start", &meaning)?;
        }
        row(f, y, [&"Block size", &"Blocks", &"Live", &"Slabs", &"Full"])?;
        for (colour, share) in shares.iter().enumerate().filter(|(_, share)| share.slabs > 0) {
            y += LINE;
            rectangle(f, [MARGIN, y - 12, 14, 14], COLOURS[colour])?;
            let name = match colour {
                LARGER => "larger".to_owned(),
                _ => format!("up to {}", Size(u64::from(GRANULE) << colour)),
            };
            let full = format!("{}%", 100 * share.bytes / (share.slabs * self.slab_size));
            row(f, y, [&name, &Digits(share.blocks), &Size(share.bytes), &Digits(share.slabs), &full])?;
        }
        Ok(())
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // The grid leaves out the heap's free end, so that a little use of a large heap still shows.
        let used = self.slabs.iter().rposition(|&slab| slab != Slab::Vacant).map_or(0, |last| last + 1);
        let each = used.div_ceil(MOST_CELLS).next_power_of_two();
        let (columns, height, label) = match used / each {
            0..=128 => (16, 44, 16),
            129..=384 => (32, 32, 0),
            _ => (64, 26, 0),
        };
        let shown = used.max(64).next_multiple_of(columns * each).min(self.slabs.len());
        let (top, pitch) = (136, height + label + 3);
        let bottom = top + shown.div_ceil(columns * each) * pitch + 10;

        let shares = self.shares(&self.slabs);
        let colours = shares.iter().filter(|share| share.slabs > 0).count();
        let (right, end) = (WIDTH + 2 * MARGIN, bottom + (colours.max(3) + 1) * LINE + MARGIN);
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{end}" "#)?;
        writeln!(f, r#"viewBox="0 0 {right} {end}" font-family="sans-serif" font-size="13">"#)?;
        rectangle(f, [0, 0, right, end], 0xffffff)?;

        let capacity = self.size_of(self.slabs.len());
        let live = Size(shares.iter().map(|share| share.bytes).sum());
        let blocks = Digits(shares.iter().map(|share| share.blocks).sum());
        write!(f, r#"<text x="{MARGIN}" y="32" font-size="17" font-weight="bold">"#)?;
        writeln!(f, "A heap of {capacity}, with {live} live in {blocks} blocks</text>")?;
        text(f, MARGIN, 60, "start", &"All of it, by address")?;
        self.overview(f, 68, shown)?;

        let unit = if each == 1 { "one slab".to_owned() } else { format!("{} slabs", Digits(each as u64)) };
        let caption =
            format!("The first {}, row by row. A cell is {unit}: {}", self.size_of(shown), self.size_of(each));
        text(f, MARGIN, top - 10, "start", &caption)?;
        for (index, slabs) in self.slabs[..shown].chunks(each).enumerate() {
            let (x, y, width) =
                (MARGIN + index % columns * WIDTH / columns, top + index / columns * pitch, WIDTH / columns - 2);
            self.cell(f, slabs, [x, y, width, height])?;
            let [Slab::Used { size, blocks: 1.., .. }] = *slabs else { continue };
            if label > 0 {
                writeln!(f, r#"<text x="{x}" y="{}" font-size="11">{}</text>"#, y + height + 12, Size(size))?;
            }
        }
        self.legend(f, bottom + LINE, &shares)?;
        writeln!(f, "</svg>")
    }
}

fn rectangle(f: &mut Formatter, [x, y, width, height]: [usize; 4], fill: u32) -> fmt::Result {
    if height == 0 { Ok(()) } else { writeln!(f, r##"<path d="M{x} {y}h{width}v{height}H{x}z" fill="#{fill:06x}"/>"##) }
}

fn text(f: &mut Formatter, x: usize, y: usize, anchor: &str, text: &dyn fmt::Display) -> fmt::Result {
    writeln!(f, r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#)
}

/// A colour at a third of its strength.
fn pale(colour: u32) -> u32 {
    u32::from_be_bytes(colour.to_be_bytes().map(|channel| channel / 3)) + 0xaaaaaa
}

/// A number of bytes, to about three digits.
struct Size(u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let unit = (self.0.max(1).ilog2() as usize / 10).min(3);
        let value = self.0 as f64 / f64::from(1 << (10 * unit));
        let scale = if value < 100.0 { 10.0 } else { 1.0 };
        write!(f, "{} {}", (value * scale).round() / scale, ["B", "KiB", "MiB", "GiB"][unit])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_filled_as_far_as_its_slab_is() {
        let mut slabs = vec![Slab::Vacant; 64];
        slabs[0] = Slab::Used { size: 64, blocks: 64, bytes: 4096 };
        let svg = Map { slab_size: 16384, slabs }.to_string();
        assert!(svg.contains(&format!("h54v11H24z\" fill=\"#{:06x}\"/>", COLOURS[2])), "{svg}");
        assert!(svg.contains("A heap of 1 MiB, with 4 KiB live in 64 blocks") && svg.contains(">25%<"), "{svg}");
    }

    #[test]
    fn the_picture_of_80_gib_is_small_and_zooms_in_on_what_is_used() {
        let mut random = fastrand::Rng::with_seed(1);
        for (used, shown) in [(0, "4 MiB"), (1000, "64 MiB"), (80 << 14, "80 GiB")] {
            let mut slabs = vec![Slab::Vacant; 80 << 14];
            slabs[..used].fill_with(|| {
                let size = 16 << random.u32(..12);
                let blocks = random.u32(1..=65536 / size);
                Slab::Used { size: size.into(), blocks, bytes: blocks * size }
            });
            let svg = Map { slab_size: 65536, slabs }.to_string();
            assert!(svg.contains(&format!("The first {shown},")), "{used}");
            assert!(svg.len() < 1 << 20, "{} bytes", svg.len());
        }
    }
}
