-- What the newest session concludes of each probe: its cause, and the advice about its kernels.
-- A slow host makes a short probe launch-bound, and it then has no cause.
SELECT layer, CASE bound WHEN 'launch' THEN NULL ELSE coalesce(cause, '') END AS cause,
       coalesce((SELECT group_concat(kind, ' ') FROM advice a
                 WHERE a.session_id = b.session_id AND a.step_kind = b.step_kind
                   AND kind IN ('tiling', 'access', 'parallelism')), '') AS advice
FROM layer_bounds b
WHERE session_id = (SELECT max(id) FROM sessions) AND step_kind LIKE 'forward%'
