-- Format version 3.

-- Source lines.



-- Collectives.



-- Device memory.



-- Trials of `memprof try`.
