package engine

import (
	"errors"
	"net/http"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
)

// failure is an error that knows what it means for the records of its request.
type failure struct{ destinations.Outcome }

func (f failure) Error() string { return f.Detail }

// OutcomeOf judges an error. One that this package did not make is Failed.
func OutcomeOf(err error) destinations.Outcome {
	if err == nil {
		return destinations.Outcome{Status: destinations.Done}
	}
	outcome := destinations.Outcome{Status: destinations.Failed}
	if known, ok := errors.AsType[failure](err); ok {
		outcome = known.Outcome
	}
	outcome.Detail = err.Error()
	return outcome
}

// Refusal says that the engine objects to a document, rather than to the
// index, the key or the config.
func Refusal(reason string) error {
	return failure{destinations.Outcome{Status: destinations.Refused, Detail: reason}}
}

// Unconfirmed says that a write was accepted, and err hides what became of it.
func Unconfirmed(err error) error {
	outcome := OutcomeOf(err)
	outcome.Status, outcome.Detail = destinations.Doubtful, "accepted but not confirmed: "+outcome.Detail
	return failure{outcome}
}

// StatusError judges an answer other than 2xx. Only a request that is too large
// is the documents' fault, unless the engine's own code can tell more.
func StatusError(reply httpcall.Reply) error {
	outcome := reply.Outcome()
	switch {
	case reply.Status == http.StatusRequestEntityTooLarge, reply.Status == http.StatusRequestURITooLong:
		outcome.Status = destinations.Refused
	case outcome.Status != destinations.Doubtful:
		outcome.Status = destinations.Failed
	}
	return failure{outcome}
}
