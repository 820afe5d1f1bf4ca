"""Take the noise out of speech: `train --denoise`."""
