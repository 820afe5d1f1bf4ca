/* edgernn runtime: an alarm's features for one column's frame. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_COLUMN_SPECTRA_H
#define EDGERNN_COLUMN_SPECTRA_H

#include "edgernn_bands.h"

/* Each band's logarithm, with so many fraction bits. As a function of its own, it gives the
 * spectrum's stack back before the network runs. */
EDGERNN_FUNCTION void edgernn_band_features(const int16_t *samples, int32_t bits, int16_t *features)
{
    edgernn_spectrum spectrum;
    int32_t logarithms[EDGERNN_BANDS];
    edgernn_transform(samples, &spectrum);
    edgernn_bands(&spectrum, EDGERNN_LOGARITHMS, logarithms);
    for (int32_t band = 0; band < EDGERNN_BANDS; band++) {
        features[band] = (int16_t)(logarithms[band] >> (16 - bits));
    }
}

#endif
