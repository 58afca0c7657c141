// Package trigger holds what the rebuild triggers share: the summary that a
// call carries, and what its answer means.
package trigger

import (
	"encoding/json"
	"fmt"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

// MaxSummaryBytes fits GitHub's 64 KB payload, and the environment variable in
// which Netlify hands the body to a build.
const MaxSummaryBytes = 32 << 10

// Encode returns a summary as JSON, without its oldest changes if it would be too large.
func Encode(summary destinations.Summary) []byte {
	changes := summary.Changes
	summary.Changes = []destinations.SummaryChange{}
	room := MaxSummaryBytes - len(marshal(summary))
	for n, change := range changes {
		if room -= len(marshal(change)) + len(","); room < 0 || n == destinations.MaxSummaryChanges {
			summary.Truncated = true
			break
		}
		summary.Changes = append(summary.Changes, change)
	}
	return marshal(summary)
}

func marshal[T destinations.Summary | destinations.SummaryChange](value T) []byte {
	encoded, _ := json.Marshal(value) // Text and numbers always encode.
	return encoded
}

// Outcome reads the answer to a request for a build.
func Outcome(reply httpcall.Reply) destinations.Outcome {
	outcome := reply.Outcome()
	switch outcome.Status {
	case destinations.Done:
		outcome.Detail = fmt.Sprintf("requested (HTTP %d)", reply.Status)
	case destinations.Refused:
		// No single event is at fault, and GitLab may throttle with a 400, so the build stays owed.
		outcome.Status = destinations.Failed
	}
	return outcome
}
