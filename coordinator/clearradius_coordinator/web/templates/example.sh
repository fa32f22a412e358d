AUTH="Authorization: Bearer $TOKEN"

# List the sites.
curl -sS -H "$AUTH" "$URL/v1/sites"

# Submit a job under a study that its sites have approved. The reply has the ID as plan.job.
REPLY=$(curl -sS -H "$AUTH" -H "Content-Type: application/json" "$URL/v1/jobs" -d '{
  "purpose": "Sepsis subtypes",
  "tables": {"clinic": "main", "lab": "main"},
  "target": "clinic",
  "clusters": 3,
  "alpha": {"lab": 0.5}
}')
JOB=$(echo "$REPLY" | sed 's/.*"job":"\([0-9a-f]*\)".*/\1/')

# Wait up to 25 s for its end. Repeat this until "state" is "finished" or "failed".
curl -sS -H "$AUTH" "$URL/v1/jobs/$JOB?wait=25"
