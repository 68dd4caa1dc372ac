-- Lists the objects that compare ULIDs in a way that does not restore from a dump.
-- docs/operating.md says how to rewrite them. Run it with idgen's schema on the search_path.
-- Usage: psql -d DATABASE -f scripts/find-ulid-comparisons.sql
--
-- It can also list a comparison of rows that does restore, such as one whose every column is a
-- ulid. It cannot see into a function whose body is a string.
SELECT pg_describe_object(class, id, 0)
FROM (SELECT tableoid, oid, concat(ev_qual, ev_action) FROM pg_rewrite
      UNION ALL SELECT tableoid, oid, tgqual::text FROM pg_trigger
      UNION ALL SELECT tableoid, oid, conbin::text FROM pg_constraint
      UNION ALL SELECT tableoid, oid, adbin::text FROM pg_attrdef
      UNION ALL SELECT tableoid, oid, concat(polqual, polwithcheck) FROM pg_policy
      UNION ALL SELECT tableoid, oid, concat(proargdefaults, prosqlbody) FROM pg_proc
      UNION ALL SELECT tableoid, oid, typdefaultbin::text FROM pg_type
      UNION ALL SELECT tableoid, oid, stxexprs::text FROM pg_statistic_ext
      UNION ALL SELECT 'pg_class'::regclass, indexrelid, concat(indexprs, indpred) FROM pg_index
      UNION ALL SELECT 'pg_class'::regclass, partrelid, partexprs::text FROM pg_partitioned_table
     ) AS stored (class, id, tree),
     (SELECT string_agg(oid::text, '|') FROM pg_operator WHERE oprleft = 'ulid'::regtype) AS o (ops)
WHERE tree ~ format(concat_ws('|',
    -- IS DISTINCT FROM and NULLIF
    '(DISTINCTEXPR|NULLIFEXPR) :opno (%1$s) ',
    -- (n, a) > (m, b)
    ':opnos \(o[ 0-9]* (%1$s)\M',
    -- CASE a WHEN b
    ':opno (%1$s) [^{]*(\{RELABELTYPE :arg )?\{CASETESTEXPR',
    -- JOIN ... USING, and (n, a) IN (SELECT ...)
    '(:usingClause \(|:testexpr \{BOOLEXPR)((?!:rtindex|:operName \().)*:opno (%1$s) '), ops);
