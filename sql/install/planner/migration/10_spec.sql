-- Reading a *spec*, the JSON that describes a migration. docs/migrating.md has its format.

-- Returns a column's full name, as a spec and every message give it.
CREATE FUNCTION idgen_plan.column_name(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('%s.%I', tbl, col)
$$;

-- Refuses JSON that is not an object with these fields. `types` gives the type of each, and
-- `required` is the one that must be there. A null counts as left out.
CREATE FUNCTION idgen_plan.check_fields(object jsonb, what text, required text, types jsonb)
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM idgen_plan.require(jsonb_typeof(object) = 'object',
        format('%s must be a JSON object, not %s',
               what, left(coalesce(object::text, 'NULL'), 100)));
    PERFORM idgen_plan.require(types ? key, format('%s has no field "%s"', what, left(key, 100)),
                format('Its fields are %s.', (
                    SELECT string_agg(k, ', ' ORDER BY k) FROM jsonb_object_keys(types) AS k))),
            idgen_plan.require(jsonb_typeof(value) IN (types ->> key, 'null'),
                format('field "%s" of %s must be a JSON %s, not %s',
                       key, what, types ->> key, left(value::text, 100)))
    FROM jsonb_each(object);
    PERFORM idgen_plan.require(object ->> required IS NOT NULL,
        format('%s needs the field "%s"', what, required));
END
$$;

-- Returns the elements of a field that holds an array, or none if it is left out.
CREATE FUNCTION idgen_plan.elements(object jsonb, field text)
    RETURNS TABLE (element jsonb, place bigint) LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 10 AS $$
    SELECT * FROM jsonb_array_elements(nullif(object -> field, 'null')) WITH ORDINALITY
$$;

-- Returns a table's column, by a name as SQL writes it.
CREATE FUNCTION idgen_plan.column_named(tbl regclass, written text) RETURNS name
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    parts constant name[] := parse_ident(written);
BEGIN
    PERFORM idgen_plan.require(cardinality(parts) = 1,
        format('%s is no plain name of a column', left(written, 200)), 'Leave out its table.');
    PERFORM idgen_plan.require((idgen_plan.column_of(tbl, parts[1])).attnum IS NOT NULL,
        format('%s has no column %I', tbl, parts[1]),
        (SELECT format('Write %I with its quotes, as in SQL.', min(attname::text))
         FROM pg_attribute WHERE attrelid = tbl AND attnum > 0 AND lower(attname) = parts[1]
         HAVING count(*) > 0));
    RETURN parts[1];
END
$$;

-- Returns the table and the column's name in table.column or schema.table.column. `schemas` is the
-- caller's search path. A temporary table's full name has no schema, and is found on any path.
CREATE FUNCTION idgen_plan.split_name(
    written text, schemas name[] DEFAULT '{}', OUT tbl regclass, OUT col name)
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    parts constant name[] := parse_ident(written);
    n constant integer := cardinality(parts);
BEGIN
    PERFORM idgen_plan.require(n IN (2, 3), format('%s names no column', left(written, 200)),
        'Write table.column, or schema.table.column.');
    SELECT c.oid, parts[n] INTO tbl, col
    FROM unnest(CASE n WHEN 3 THEN parts[:1] ELSE schemas || current_schemas(true) END)
        WITH ORDINALITY AS path (name, place)
    JOIN pg_namespace AS s ON nspname = name
    JOIN pg_class AS c ON (relname, relnamespace) = (parts[n - 1], s.oid)
    ORDER BY place LIMIT 1;
    PERFORM idgen_plan.require(FOUND, format('the table of %s does not exist', left(written, 200)),
        'As in SQL, put quotes around a name with capitals, and name a schema that is not on the '
        'search path.');
END
$$;

-- Returns the full name of a column that a spec names.
CREATE FUNCTION idgen_plan.qualified_name(written text, schemas name[]) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT idgen_plan.column_name(tbl, idgen_plan.column_named(tbl, quote_ident(col)))
    FROM idgen_plan.split_name(written, schemas)
$$;

-- Checks a list of references, and returns it with full names. Each is a name, or an object.
CREATE FUNCTION idgen_plan.qualified_references(object jsonb, field text, schemas name[])
    RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    reference jsonb;
    qualified jsonb[];
BEGIN
    FOR reference IN SELECT element FROM idgen_plan.elements(object, field) ORDER BY place LOOP
        IF jsonb_typeof(reference) = 'string' THEN
            qualified := qualified
                || to_jsonb(idgen_plan.qualified_name(reference #>> '{}', schemas));
            CONTINUE;
        END IF;
        PERFORM idgen_plan.check_fields(reference, format('an entry of "%s"', field), 'column',
            '{"column": "string", "when": "object", "why": "string"}');
        PERFORM idgen_plan.require(jsonb_typeof(value) NOT IN ('array', 'object'),
            format('"when" cannot compare %s with %s', key, left(value::text, 100)),
            'Give one value. For several, list the reference once for each.')
        FROM jsonb_each(nullif(reference -> 'when', 'null'));
        qualified := qualified || (reference || jsonb_build_object(
            'column', idgen_plan.qualified_name(reference ->> 'column', schemas)));
    END LOOP;
    RETURN to_jsonb(qualified);
END
$$;

-- Checks the form of a spec, and returns it with names that mean the same on any search path.
CREATE FUNCTION idgen_plan.qualified_spec(spec jsonb, schemas name[]) RETURNS jsonb
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key jsonb;
    keys jsonb[] := '{}';
BEGIN
    PERFORM idgen_plan.check_fields(spec, 'a spec', 'target',
        '{"target": "string", "layout": "string", "keys": "array", "ignore": "array"}');
    PERFORM idgen_plan.require(spec ->> 'keys' IS NOT NULL, 'a spec needs the field "keys"');
    FOR key IN SELECT element FROM idgen_plan.elements(spec, 'keys') ORDER BY place LOOP
        PERFORM idgen_plan.check_fields(key, 'an entry of "keys"', 'key',
            '{"key": "string", "created_at": "string", "references": "array", "unsure": "array"}');
        keys := keys || (key - '{references, unsure}'::text[] || jsonb_build_object(
                'key', idgen_plan.qualified_name(key ->> 'key', schemas))
            || (SELECT coalesce(jsonb_object_agg(field, list), '{}')
                FROM unnest('{references, unsure}'::text[]) AS field,
                     idgen_plan.qualified_references(key, field, schemas) AS list
                WHERE list IS NOT NULL));
    END LOOP;
    RETURN spec || jsonb_build_object('keys', keys, 'ignore',
        coalesce(idgen_plan.qualified_references(spec, 'ignore', schemas), '[]'));
END
$$;

-- Returns the references in one list of a spec that has full names. `conditions` is a reference's
-- "when", as an object of columns' names and their values in text, or NULL.
CREATE FUNCTION idgen_plan.listed_references(object jsonb, field text)
    RETURNS TABLE (tbl regclass, col name, conditions jsonb)
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 10 AS $$
    SELECT tbl, col, (SELECT jsonb_object_agg(idgen_plan.column_named(tbl, key), value)
                      FROM jsonb_each_text(nullif(element -> 'when', 'null')))
    FROM idgen_plan.elements(object, field),
         idgen_plan.split_name(coalesce(element ->> 'column', element #>> '{}'))
$$;

-- Returns the spec that a planner's short form stands for. That form cannot tell twitter from a
-- layout that was left out.
CREATE FUNCTION idgen_plan.short_spec(
    tbl regclass, col name, target text, created_at name, layout text)
    RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.require(num_nulls(tbl, col, target, layout) = 0,
        'only created_at may be NULL');
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'target', target, 'layout', nullif(layout, 'twitter'),
        'keys', jsonb_build_array(jsonb_build_object(
            'key', idgen_plan.column_name(tbl, col), 'created_at', quote_ident(created_at)))))
$$;
