-- What the names of columns and tables say of references. Names are compared without their
-- underscores, so that order_item_id, orderitem_id and OrderItemID are one.

-- A reason to think that a column holds the values of another, its *target*. Of one column's clues,
-- only those of the best rank can be likely. A clue with no rank is a mere possibility.
CREATE TYPE idgen_plan.clue AS (
    tbl regclass, col name, target_tbl regclass, target_col name, rank integer, why text);

-- Returns the ends of a name in snake case, and what comes before each: ab and b for a_b.
CREATE FUNCTION idgen_plan.tails(words text) RETURNS TABLE (head text, tail text)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT array_to_string(parts[:n - 1], '_'), array_to_string(parts[n:], '')
    FROM array_remove(string_to_array(words, '_'), '') AS parts, generate_subscripts(parts, 1) AS n
$$;

-- Returns what one of a table's rows could be called. For auth_users that is authuser, and with the
-- prefix auth it is user. Some are no English, and match nothing.
CREATE FUNCTION idgen_plan.nouns(table_words text)
    RETURNS TABLE (prefix text, noun text, is_plural boolean)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 4 AS $$
    SELECT DISTINCT head, noun, noun = tail AND tail ~ '[^isu]s$'
    FROM idgen_plan.tails(table_words),
         (VALUES ('s', ''), ('es', ''), ('ies', 'y'), ('zzes', 'z'), ('people', 'person'),
                 ('children', 'child'), ('', '')) AS endings (plural, singular),
         concat(left(tail, length(tail) - length(plural)), singular) AS noun
    WHERE right(tail, length(plural)) = plural AND noun <> ''
$$;

-- Returns the columns that name their table's rows, once for each noun. A thousand tables can share
-- a noun, as when each tenant has a schema. So only the likeliest are kept: twenty with their own
-- schema as their `reach`, and five that reach other schemas too, with a reach of 0.
CREATE FUNCTION idgen_plan.key_nouns(columns idgen_plan.user_column[])
    RETURNS TABLE (tbl regclass, col name, base regtype, schema oid, words text,
                   is_generated boolean, referenced bigint, prefix text, noun text,
                   is_plural boolean, reach oid)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT tbl, col, base, schema, words, is_generated, referenced, prefix, noun, is_plural, reach
    FROM (
        SELECT *, row_number() OVER (PARTITION BY noun, reach
                                     ORDER BY prefix <> '', referenced DESC, tbl, col) AS place
        FROM unnest(columns) AS k, idgen_plan.nouns(table_words), unnest(ARRAY[0, schema]) AS reach
        WHERE names_rows
    ) AS ranked
    WHERE place <= CASE reach WHEN 0 THEN 5 ELSE 20 END
$$;

-- Returns the clues from a table's name in a column's, as in last_user_id. The longest name wins,
-- so order_item_id says nothing of a table of items. But the column's own table comes last, because
-- muted_users.muted_user_id is a user. A name with no "id" is weak unless it stands alone, since
-- sort_order is no order. So it is in a database whose many references all end in "id".
CREATE FUNCTION idgen_plan.noun_clues(columns idgen_plan.user_column[])
    RETURNS SETOF idgen_plan.clue LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH names AS MATERIALIZED (
        SELECT DISTINCT tbl, col, base, schema, referenced, prefix, is_plural, reach, name,
               name = noun AS is_bare
        FROM idgen_plan.key_nouns(columns),
             unnest(ARRAY[noun, noun || 'id', noun || 'ids', noun || 'fk', noun || 'key',
                          'id' || noun, 'fk' || noun, noun || replace(words, '_', '')]) AS name
    ), ends AS MATERIALIZED (
        SELECT DISTINCT c.*, head, tail, reach
        FROM unnest(columns) AS c,
             unnest(ARRAY[words, regexp_replace(words, '\d|_ptr(?=_id$)', '', 'g')]) AS w,
             idgen_plan.tails(w), unnest(ARRAY[0, schema]) AS reach
        WHERE NOT has_foreign_key
    ), habit AS MATERIALIZED (
        SELECT count(*) FILTER (WHERE words ~ '_id$')
            > 20 * (1 + count(*) FILTER (WHERE has_foreign_key AND words !~ 'id$')) AS says_id
        FROM unnest(columns)
    ), matches AS (
        SELECT c.tbl, c.col, k.tbl AS target_tbl, k.col AS target_col, is_whole, is_generated,
               bool_or((k.tbl, k.col) = (c.tbl, c.col)) OVER (PARTITION BY c.tbl, c.col)
                   AS is_self,
               is_bare AND (head <> '' OR NOT is_whole OR is_own OR says_id)
                   OR is_own AND NOT is_whole AS is_weak,
               rank() OVER (PARTITION BY c.tbl, c.col
                            ORDER BY is_own AND head = '', length(name) DESC) AS by_length,
               rank() OVER w AS place, count(*) OVER w AS equals,
               bool_or(is_whole) OVER w AS after_whole
        FROM habit, ends AS c JOIN names AS k ON (name, k.reach) = (tail, c.reach),
             CAST(k.tbl = c.tbl AND k.col <> c.col AS boolean) AS is_own,
             -- In poll_votes, option_id is nearly as good as poll_option_id.
             CAST(prefix = '' OR head = '' AND NOT is_own
                  AND starts_with(c.table_words, prefix || '_') AS boolean) AS is_whole
        WHERE (k.reach = 0) = (k.schema <> c.schema)
            AND (NOT (is_bare AND is_plural) OR c.element <> c.base)
            AND (idgen_plan.is_text(c.element)
                 OR idgen_plan.is_integer(k.base)
                     = (idgen_plan.is_integer(c.element) OR c.element = 'numeric'::regtype))
        WINDOW w AS (PARTITION BY c.tbl, c.col
                     ORDER BY is_own AND head = '', length(name) DESC, is_whole DESC,
                              k.schema = c.schema DESC, prefix = '' DESC, k.referenced DESC)
    )
    SELECT tbl, col, target_tbl, target_col,
           CASE WHEN is_weak OR place > 1 THEN NULL WHEN is_whole THEN 1 WHEN equals = 1 THEN 6 END,
           format('its name is that of %s', target_tbl)
    FROM matches WHERE by_length = 1 AND (is_whole OR NOT after_whole)
        -- A serial column is a reference only with another table's whole name, and not its own.
        AND (NOT is_generated OR is_whole AND NOT is_weak AND NOT is_self)
$$;

-- Returns the keys whose table is named in another table's name, as artist is in artist_meta. Only
-- the longest name that starts at one word counts.
CREATE FUNCTION idgen_plan.keys_in_table_names(columns idgen_plan.user_column[])
    RETURNS TABLE (tbl regclass, target_tbl regclass, target_col name, noun text, first integer)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH runs AS MATERIALIZED (
        SELECT tbl, schema, first, last, array_to_string(parts[first:last], '') AS noun
        FROM (SELECT DISTINCT tbl, schema,
                     string_to_array(replace(table_words, 'historical', ''), '_')
              FROM unnest(columns)) AS t (tbl, schema, parts),
             generate_subscripts(parts, 1) AS first,
             generate_series(first, cardinality(parts)) AS last
    )
    SELECT DISTINCT ON (t.tbl, first) t.tbl, k.tbl, k.col, noun, first
    FROM runs AS t JOIN idgen_plan.key_nouns(columns) AS k USING (schema, noun)
    WHERE reach <> 0 AND prefix = '' AND k.tbl <> t.tbl
    ORDER BY t.tbl, first, is_generated DESC, last DESC, k.tbl, k.col
$$;

-- Returns the clues from *namesakes*: columns of the same name that are a key, or have a foreign
-- key. They may agree on a target. Or they may each reference a table that their own is named
-- after, as artist_redirect.new_id and label_redirect.new_id do.
--
-- A table's name also tells of an id that has no default, as in accounts_archive, unless it is
-- referenced or another column has the job. And Prisma's _PostToTag has the columns A and B.
CREATE FUNCTION idgen_plan.namesake_clues(columns idgen_plan.user_column[])
    RETURNS SETOF idgen_plan.clue LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH namesakes (words, tbl, col, target_tbl, target_col) AS MATERIALIZED (
        SELECT idgen_plan.snake_case(c.attname), child, c.attname, parent, p.attname
        FROM idgen_plan.foreign_key_columns()
        JOIN pg_attribute AS c ON (c.attrelid, c.attnum) = (child, child_att)
        JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
        WHERE child <> parent OR c.attname !~* '^parent'
        UNION ALL
        SELECT words, tbl, col, tbl, col FROM unnest(columns)
        WHERE names_rows AND NOT has_foreign_key AND words ~ '.(id|key|no|nr)$'
    ), votes AS (
        SELECT words, target_tbl, target_col, min(idgen_plan.column_name(tbl, col)) AS namesake,
               count(*) / sum(count(*)) OVER (PARTITION BY words) AS share,
               row_number() OVER (PARTITION BY words ORDER BY count(*) DESC, target_tbl) AS place
        FROM namesakes WHERE words <> 'id' GROUP BY 1, 2, 3
    ), named_after AS MATERIALIZED (
        SELECT * FROM idgen_plan.keys_in_table_names(columns)
    ), habits AS (
        SELECT words FROM namesakes LEFT JOIN named_after AS n USING (tbl, target_tbl, target_col)
        GROUP BY words
        HAVING count(DISTINCT n.target_tbl) > 1 AND count(n.tbl) * 2 > count(*)
    ), free AS MATERIALIZED (
        SELECT tbl, col, regexp_replace(words, 'ids$', 'id') AS words, referenced
        FROM unnest(columns) WHERE NOT (has_foreign_key OR is_generated)
    )
    SELECT tbl, col, target_tbl, target_col, CASE WHEN share > 0.5 THEN 4 END,
           format('it has the name of %s', namesake)
    FROM free JOIN votes USING (words) WHERE place <= 10
    UNION ALL
    SELECT tbl, col, target_tbl, target_col, CASE WHEN is_strong THEN 3 END,
           format('its table is named after %s', target_tbl)
    FROM free JOIN named_after USING (tbl),
    LATERAL (SELECT words IN (TABLE habits)
        OR words = 'id' AND referenced = 0 AND (tbl, noun || 'id') NOT IN (
            SELECT c.tbl, replace(c.words, '_', '') FROM unnest(columns) AS c)
        OR words = CASE WHEN first <= 2 THEN 'a' ELSE 'b' END AND tbl::text ~ '\."_\w+To[A-Z]')
        AS clue (is_strong)
    WHERE is_strong OR words ~ '^(parent|child|ancestor|descendant)(_id)?$'
$$;

-- Returns the clues from a name that tells a role: a row's parent, or a person who did something.
CREATE FUNCTION idgen_plan.role_clues(columns idgen_plan.user_column[])
    RETURNS SETOF idgen_plan.clue LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH people AS MATERIALIZED (
        SELECT * FROM idgen_plan.key_nouns(columns)
        WHERE noun = 'user' OR prefix = ''
            AND noun IN ('person', 'member', 'employee', 'staff', 'editor', 'account')
    ), nearest AS MATERIALIZED (
        SELECT DISTINCT ON (s.schema) s.schema, tbl, col
        FROM (SELECT DISTINCT schema FROM unnest(columns)) AS s,
             unnest(ARRAY[0, s.schema]) AS reach JOIN people USING (reach)
        ORDER BY s.schema, noun <> 'user', prefix <> '', reach = 0, referenced DESC,
                 length(prefix), tbl
    ), free AS MATERIALIZED (
        SELECT * FROM unnest(columns) WHERE NOT (has_foreign_key OR is_generated)
    )
    SELECT c.tbl, c.col, k.tbl, k.col, 2, 'its name is that of another row of its table'
    FROM free AS c JOIN unnest(columns) AS k ON k.tbl = c.tbl AND k.names_rows
    WHERE c.words ~ '^(parent|root|ancestor|child|previous|next|original)_?ids?$|^parent$'
        OR c.words ~ '^(reply_to|in_reply_to|merged_into|duplicate_of)(_id)?$'
    UNION ALL
    SELECT c.tbl, c.col, k.tbl, k.col, 5, 'its name is that of a person'
    FROM free AS c JOIN nearest AS k USING (schema)
    WHERE regexp_replace(c.words, '_?\d', '', 'g') ~ format(
        '(ed|en|made|sent|paid|sold|done|held)_by$|_by_ids?$|(^|_)uid$|^assigned_to(_ids?)?$'
        '|^(%1$s|whodunnit)$|(^|_)(%1$s|%2$s)_?ids?$',
        'actor|approver|assignee|assigner|author|buyer|commenter|creator|inviter|recipient|reporter'
        '|requester|sender|submitter|updater|uploader|owner',
        -- Without "id", each of these could be a flag.
        'admin|editor|follower|followee|friend|grader|invitee|leader|manager|member|moderator'
        '|modifier|participant|receiver|reviewer|seller|student|subscriber|teacher|user|viewer'
        '|voter|watcher')
$$;

-- Returns all clues from names. A column with a strong one keeps no weak ones but those of nouns.
CREATE FUNCTION idgen_plan.name_clues(columns idgen_plan.user_column[]) RETURNS idgen_plan.clue[]
    LANGUAGE sql STABLE PARALLEL SAFE SET enable_nestloop = off AS $$
    SELECT array_agg(ROW(tbl, col, target_tbl, target_col, CASE rank WHEN best THEN rank END, why)
                         ::idgen_plan.clue)
    FROM (
        SELECT *, min(rank) OVER (PARTITION BY tbl, col) AS best
        FROM (SELECT *, true AS by_noun FROM idgen_plan.noun_clues(columns)
              UNION ALL SELECT *, false FROM idgen_plan.namesake_clues(columns)
              UNION ALL SELECT *, false FROM idgen_plan.role_clues(columns)) AS clues
    ) AS ranked
    WHERE (tbl, col) <> (target_tbl, target_col)
        AND (best <= 3 IS NOT TRUE OR by_noun OR rank <= 4)
$$;
