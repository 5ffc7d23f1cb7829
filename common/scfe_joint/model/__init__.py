"""One party's part of a prepared model: what it holds, and how it is stored."""
