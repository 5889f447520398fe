//! Label statistics with one slot for each class of a node.

use std::marker::PhantomData;

use super::class_weight::ClassWeight;
use crate::criterion::accumulator::{Accumulator, ClassCounter};
use crate::index::packed_row::{PackedRow, get_row_index};

pub struct ClassAccumulator<'a, W> {
    pub(in crate::criterion) labels: &'a [u16],
    /// Empty unless `W::IS_WEIGHTED`.
    weights: &'a [f64],
    /// By class, its slot. Only the entries of the node's classes are valid.
    pub(in crate::criterion) class_slots: &'a [u16],
    /// The number of classes in the node.
    pub class_count: usize,
    slot_type: PhantomData<W>,
}

impl<'a, W> ClassAccumulator<'a, W> {
    pub fn new(
        labels: &'a [u16],
        weights: &'a [f64],
        class_slots: &'a [u16],
        class_count: usize,
    ) -> Self {
        Self { labels, weights, class_slots, class_count, slot_type: PhantomData }
    }
}

impl<W: ClassWeight> Accumulator for ClassAccumulator<'_, W> {
    type Label = W::Label;
    type Slot = W;
    const IS_EXACT: bool = !W::IS_WEIGHTED;

    #[inline(always)]
    fn get_slot_count(&self) -> usize {
        // Counts are padded to a multiple of the vector length.
        if W::IS_WEIGHTED { self.class_count + 1 } else { self.class_count.next_multiple_of(4) }
    }

    #[inline(always)]
    fn get_label(&self, row: PackedRow) -> W::Label {
        let row = get_row_index(row);
        W::pack_label(self.class_slots[usize::from(self.labels[row])], self.weights, row)
    }

    #[inline(always)]
    fn add_label(&self, stats: &mut [W], label: W::Label) {
        self.add_label_at(stats, 0, label);
    }

    #[inline(always)]
    fn add_label_at(&self, slots: &mut [W], start: usize, label: W::Label) {
        let (slot, weight) = W::unpack_label(label);
        slots[start + slot] += weight;
        if W::IS_WEIGHTED {
            slots[start + self.class_count] += W::from(1);
        }
    }

    /// The row count is added once, since successive additions to one slot wait for each other.
    #[inline(always)]
    fn add_rows(&self, stats: &mut [W], rows: &[PackedRow]) {
        for &row in rows {
            let (slot, weight) = W::unpack_label(self.get_label(row));
            stats[slot] += weight;
        }
        if W::IS_WEIGHTED {
            stats[self.class_count] += W::from(rows.len() as u32);
        }
    }

    #[inline(always)]
    fn get_row_count(&self, stats: &[W]) -> usize {
        if W::IS_WEIGHTED {
            return stats[self.class_count].to_f64() as u32 as usize;
        }
        let vectors = bytemuck::cast_slice::<W, [u32; 4]>(stats).iter();
        let sums =
            vectors.fold([0; 4], |sums, counts| std::array::from_fn(|i| sums[i] + counts[i]));
        sums.iter().sum::<u32>() as usize
    }

    fn set_row_count(&self, stats: &mut [W], row_count: usize) {
        assert!(W::IS_WEIGHTED, "unweighted counts have no separate row count");
        stats[self.class_count] = W::from(row_count as u32);
    }

    #[inline(always)]
    fn get_weight(&self, stats: &[W]) -> f64 {
        let mut total = W::zeroed();
        stats[..self.class_count].iter().for_each(|&weight| total += weight);
        total.to_f64()
    }

    #[inline(always)]
    fn as_counter(&self) -> Option<&impl ClassCounter<W::Label, W>> {
        (!W::IS_WEIGHTED).then_some(self)
    }
}

impl<W: ClassWeight> ClassCounter<W::Label, W> for ClassAccumulator<'_, W> {
    #[inline(always)]
    fn get_class_count(&self) -> usize {
        self.class_count
    }

    fn get_class_index(&self, class: u32) -> usize {
        self.class_slots[class as usize].into()
    }

    #[inline(always)]
    fn get_label_index(&self, label: W::Label) -> usize {
        W::unpack_label(label).0
    }

    #[inline(always)]
    fn add_count(&self, stats: &mut [W], class_index: usize, row_count: u32) {
        stats[class_index] += W::from(row_count);
    }
}
