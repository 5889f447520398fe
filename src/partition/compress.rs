//! Divides the lanes of one vector between the two sides of a partition.

use fearless_simd::prelude::*;

/// The left lanes and the right lanes of `vector`, each packed at the front. Other lanes are
/// unspecified.
#[inline(always)]
pub fn compress_lanes<S: Simd, V: SimdBase<S>>(simd: S, vector: V, left_bits: u64) -> [V; 2]
where
    V::Element: bytemuck::Pod,
{
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2()
        && (V::LEN, size_of::<V::Element>()) == (8, 4)
    {
        let lanes = bytemuck::pod_read_unaligned(bytemuck::cast_slice(vector.as_slice()));
        let [left, right] = avx2::permute_lanes(avx2, lanes, left_bits as u8);
        return [
            V::from_slice(simd, bytemuck::cast_slice(&left)),
            V::from_slice(simd, bytemuck::cast_slice(&right)),
        ];
    }
    let mask = V::Mask::from_bitmask(simd, left_bits);
    [vector.compress(mask), vector.compress(!mask)]
}

/// One table lookup and one permutation for each side take half the time of the portable `compress`.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::_mm256_permutevar8x32_epi32 as permute;

    use bytemuck::cast;

    #[repr(align(64))]
    struct Permutations([[[u32; 8]; 2]; 256]);

    /// By mask: the indices of its set bits, and those of its clear bits.
    static PERMUTATIONS: Permutations = {
        let (mut table, mut mask) = ([[[0; 8]; 2]; 256], 0);
        while mask < table.len() {
            let (mut counts, mut lane) = ([0; 2], 0);
            while lane < 8 {
                let side = !mask >> lane & 1;
                table[mask][side][counts[side]] = lane;
                counts[side] += 1;
                lane += 1;
            }
            mask += 1;
        }
        Permutations(table)
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn permute_lanes(_avx2: Avx2, lanes: [u32; 8], left_bits: u8) -> [[u32; 8]; 2] {
            let [left, right] = PERMUTATIONS.0[usize::from(left_bits)];
            [cast(permute(cast(lanes), cast(left))), cast(permute(cast(lanes), cast(right)))]
        }
    );
}
