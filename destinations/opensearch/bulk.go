package opensearch

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"

	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/internal/engine"
)

func (i *index) Write(ctx context.Context, records []engine.Record) (engine.Results, error) {
	var lines []byte
	for _, record := range records {
		lines = fmt.Appendf(lines, `{"index":{"_id":%q}}`+"\n%s\n", record.Key, record.Document)
	}
	return i.bulk(ctx, lines)
}

// Remove names each id, because a delete by query misses what was just written.
func (i *index) Remove(ctx context.Context, keys []string) (engine.Results, error) {
	var lines []byte
	for _, key := range keys {
		lines = fmt.Appendf(lines, `{"delete":{"_id":%q}}`+"\n", key)
	}
	return i.bulk(ctx, lines)
}

// bulk asks for a refresh, so that done means searchable. Waiting for the next
// one would cost a second, or forever where refreshes are switched off.
func (i *index) bulk(ctx context.Context, lines []byte) (engine.Results, error) {
	var reply struct {
		Items []struct{ Index, Delete *result }
	}
	if err := i.api.Send(ctx, http.MethodPost, i.name+"/_bulk?refresh=true", "application/x-ndjson", lines).Decode(&reply); err != nil {
		return nil, err
	}
	results := make(engine.Results, len(reply.Items))
	for n, item := range reply.Items {
		if item.Delete != nil && item.Delete.absent() {
			results[n] = engine.OutcomeOf(nil)
		} else {
			results[n] = engine.OutcomeOf(cmp.Or(item.Index, item.Delete, &result{Status: http.StatusBadGateway}).err())
		}
	}
	return results, nil
}

// result is the answer to one line; the request's own status says nothing about it.
type result struct {
	Status int
	Error  *cause
}

type cause struct {
	Type, Reason string
	CausedBy     *cause `json:"caused_by"`
}

func (c *cause) String() string {
	switch {
	case c == nil:
		return ""
	case c.CausedBy == nil:
		return c.Type + ": " + c.Reason
	default:
		return c.Type + ": " + c.Reason + ": " + c.CausedBy.String()
	}
}

var (
	// documentFault tells a bad document from the other causes of a 400, such as
	// a closed index, a missing pipeline or an alias that takes no writes.
	documentFault = regexp.MustCompile(`^(mapper_parsing|document_parsing|strict_dynamic_mapping)_exception|` +
		`^illegal_argument_exception: .*(immense term|Limit of |mapper \[|can't merge)`)
	// All documents have the same top-level fields, so an index that forbids one takes none.
	forbiddenField = regexp.MustCompile(`dynamic introduction of \[.*\] within \[_doc\]`)
)

func (r *result) absent() bool {
	return r.Status == http.StatusNotFound && (r.Error == nil || r.Error.Type == "index_not_found_exception")
}

func (r *result) err() error {
	reply := httpcall.Reply{Status: r.Status, Body: []byte(r.Error.String())}
	switch {
	case reply.OK():
		return nil
	case documentFault.Match(reply.Body) && !forbiddenField.Match(reply.Body):
		return engine.Refusal(r.Error.String())
	default:
		return engine.StatusError(reply)
	}
}
