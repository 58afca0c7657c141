// Package github requests a run of GitHub Actions, by a repository dispatch or
// a workflow dispatch.
package github

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/internal/trigger"
)

// summaryInput is the workflow input that gets the summary.
const summaryInput = "summary"

type repositoryDispatch struct {
	endpoint  *httpcall.Endpoint
	eventType string
}

func (d repositoryDispatch) Fire(ctx context.Context, summary destinations.Summary) destinations.Outcome {
	body, _ := json.Marshal(struct { // Text and valid JSON always encode.
		EventType     string          `json:"event_type"`
		ClientPayload json.RawMessage `json:"client_payload"`
	}{d.eventType, trigger.Encode(summary)})
	return outcomeOf(d.endpoint.Post(ctx, summary.ID, body))
}

type workflowDispatch struct {
	endpoint *httpcall.Endpoint
	ref      string
	inputs   map[string]string
}

func (d workflowDispatch) Fire(ctx context.Context, summary destinations.Summary) destinations.Outcome {
	inputs := map[string]string{summaryInput: string(trigger.Encode(summary))}
	maps.Copy(inputs, d.inputs)
	reply := d.post(ctx, summary.ID, inputs)
	// GitHub refuses an input that the workflow does not declare, and starts nothing.
	if reply.Status == http.StatusUnprocessableEntity && bytes.Contains(reply.Body, []byte(summaryInput)) {
		reply = d.post(ctx, summary.ID, d.inputs)
	}
	return outcomeOf(reply)
}

func (d workflowDispatch) post(ctx context.Context, id string, inputs map[string]string) httpcall.Reply {
	body, _ := json.Marshal(struct { // Text always encodes.
		Ref    string            `json:"ref"`
		Inputs map[string]string `json:"inputs,omitempty"`
	}{d.ref, inputs})
	return d.endpoint.Post(ctx, id, body)
}

func outcomeOf(reply httpcall.Reply) destinations.Outcome {
	outcome := trigger.Outcome(reply)
	switch reply.Status {
	case http.StatusForbidden, http.StatusTooManyRequests:
		if outcome.RetryAfter == 0 {
			outcome.RetryAfter = throttledFor(reply.Header)
		}
	case http.StatusNotFound:
		outcome.Detail += " (GitHub also answers 404 when the token cannot see the repository)"
	}
	return outcome
}

// throttledFor is the wait that GitHub asks for when it sends no Retry-After.
func throttledFor(header http.Header) time.Duration {
	reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64)
	if err != nil || header.Get("X-Ratelimit-Remaining") != "0" {
		return time.Minute
	}
	return max(time.Second, time.Until(time.Unix(reset, 0)))
}
