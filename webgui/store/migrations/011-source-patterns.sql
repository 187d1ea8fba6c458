-- Overrides now mean what they do in a .gitignore. Before, each began at the root, and a star crossed
-- slashes. Stored ones are respelled, so that no exclusion covers less and no inclusion more. An
-- exclusion without a slash is left to match at any depth.
UPDATE sources SET record = json_set(record, '$.settings.overrides', (
    SELECT json_group_array(json_set(value, '$.pattern', CASE
        WHEN action = 'exclude' AND rtrim(pattern, '/') NOT GLOB '*/*' AND pattern NOT GLOB '!*'
            THEN pattern
        WHEN action = 'exclude' AND pattern NOT GLOB '*[*]*' AND pattern NOT GLOB '!*' THEN pattern
        ELSE replace('/' || substr(pattern, 1 + (pattern GLOB '/*') + 2 * (pattern GLOB './*')),
                     '/*', '/**/*')
        END))
    FROM (
        SELECT value, json_extract(value, '$.pattern') AS pattern,
               json_extract(value, '$.action') AS action
        FROM json_each(record, '$.settings.overrides')
    )
))
WHERE json_valid(record) AND json_array_length(record, '$.settings.overrides') > 0;
