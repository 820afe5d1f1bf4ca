/* edgernn runtime: where the word lies in a try. A level is a Q8 feature, so 256 is 3 dB.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_WORD_BOUNDS_H
#define EDGERNN_WORD_BOUNDS_H

#include "edgernn_checksum.h"
#include "edgernn_core.h"
#include "edgernn_word_numbers.h"

/* A step's level, which is that of its loudest band, and the mean of its features. */
EDGERNN_INLINE void edgernn_measure_step(const int16_t *features, int32_t count, int32_t bands, int16_t *level, int16_t *mean)
{
    int32_t loudest = 0, sum = 0;
    for (int32_t i = 0; i < count; i++) {
        sum += features[i];
        if (i % bands >= EDGERNN_HUM_BANDS && features[i] > loudest) {
            loudest = features[i];
        }
    }
    *level = (int16_t)loudest, *mean = (int16_t)(sum / count);
}

EDGERNN_INLINE void edgernn_extremes(const int16_t *levels, int32_t count, int32_t *low, int32_t *high)
{
    *low = *high = levels[0];
    for (int32_t i = 1; i < count; i++) {
        *low = levels[i] < *low ? levels[i] : *low;
        *high = levels[i] > *high ? levels[i] : *high;
    }
}

/* The highest level that outlasts a click. */
EDGERNN_INLINE int32_t edgernn_peak_level(const int16_t *levels, int32_t steps)
{
    int32_t peak = 0, low, high;
    for (int32_t step = 0; step + EDGERNN_CLICK_STEPS < steps; step++) {
        edgernn_extremes(levels + step, EDGERNN_CLICK_STEPS + 1, &low, &high);
        peak = low > peak ? low : peak;
    }
    return peak;
}

/* The level of the quietest pause, or 0 if there is none but digital silence. */
EDGERNN_INLINE int32_t edgernn_floor_level(const int16_t *levels, int32_t steps, int32_t peak)
{
    int32_t lowest = 0, low, high;
    for (int32_t step = 0; step + EDGERNN_PAUSE_STEPS <= steps; step++) {
        edgernn_extremes(levels + step, EDGERNN_PAUSE_STEPS, &low, &high);
        const int32_t under = high - low <= EDGERNN_NARROW_RANGE ? EDGERNN_A_LITTLE_UNDER : EDGERNN_FAR_UNDER;
        if (low > 0 && high <= peak - under && (lowest == 0 || high < lowest)) {
            lowest = high;
        }
    }
    return lowest;
}

/* Whether all that is not digital silence is a noise that hardly changes. */
EDGERNN_INLINE int edgernn_is_steady(const int16_t *means, int32_t steps)
{
    int32_t pairs = 0, changes = 0;
    for (int32_t step = 1; step < steps; step++) {
        if (means[step - 1] > 0 && means[step] > 0) {
            const int32_t change = means[step] - means[step - 1];
            pairs++, changes += change >= EDGERNN_LEAST_CHANGE || -change >= EDGERNN_LEAST_CHANGE;
        }
    }
    return changes * EDGERNN_CHANGING_SHARE < pairs;
}

/* One quiet step does not end a sound. */
EDGERNN_INLINE int edgernn_is_loud(const int16_t *levels, int32_t steps, int32_t step, int32_t quiet)
{
    return step < steps && (levels[step] > quiet ||
        (step > 0 && step + 1 < steps && levels[step - 1] > quiet && levels[step + 1] > quiet));
}

/* Moves `first` and `end` on to the next sound, and returns 0 if there is none. A click is no sound,
 * and a closure does not end one. */
EDGERNN_INLINE int edgernn_next_sound(const int16_t *levels, int32_t steps, int32_t quiet, int32_t *first, int32_t *end)
{
    int is_found = 0;
    for (int32_t step = *end; step < steps && !(is_found && step - *end > EDGERNN_LONGEST_CLOSURE); step++) {
        const int32_t start = step;
        while (edgernn_is_loud(levels, steps, step, quiet)) {
            step++;
        }
        if (step - start > EDGERNN_CLICK_STEPS) {
            *first = is_found ? *first : start, *end = step;
            is_found = 1;
        }
    }
    return is_found;
}

/* Sounds with only short pauses between them make a burst, and the word is the strongest burst.
 * Gives its first step and the one after its last, or 0 and 0 if nothing stands out. */
EDGERNN_APART void edgernn_word_bounds(const int16_t *levels, const int16_t *means, int32_t steps, uint16_t *first, uint16_t *end)
{
    const int32_t peak = edgernn_peak_level(levels, steps), lowest = edgernn_floor_level(levels, steps, peak);
    *first = *end = 0;
    if (peak < EDGERNN_LOWEST_PEAK || (lowest == 0 && edgernn_is_steady(means, steps))) {
        return;
    }
    int32_t quiet = edgernn_clamp(lowest + EDGERNN_ABOVE_FLOOR, 0, (lowest + peak) / 2);
    quiet = edgernn_clamp(quiet, peak - EDGERNN_MOST_RANGE, peak);

    int32_t sound_first = 0, sound_end = 0, burst_first = 0, burst_end = 0, most = 0, low, high;
    while (edgernn_next_sound(levels, steps, quiet, &sound_first, &sound_end)) {
        edgernn_extremes(levels + sound_first, sound_end - sound_first, &low, &high);
        if (high <= peak - EDGERNN_FAINT) { /* such as a breath */
            continue;
        }
        if (burst_end == 0 || sound_first - burst_end > EDGERNN_LONGEST_PAUSE) {
            burst_first = sound_first;
        }
        burst_end = sound_end;
        int32_t strength = 0;
        for (int32_t step = burst_first; step < burst_end; step++) {
            strength += edgernn_clamp(levels[step], quiet, peak) - quiet;
        }
        if (strength > most) {
            most = strength;
            *first = (uint16_t)burst_first, *end = (uint16_t)burst_end;
        }
    }
}

#endif
