// Package adapters is the contract between the gateway and a CMS. Each folder
// below it verifies and normalises one CMS's webhooks.
package adapters

import (
	"fmt"
	"net/http"
	"time"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/event"
)

// Tolerance is how far a signature's time may be from our clock, either way.
const Tolerance = 5 * time.Minute

// Type is one CMS, as registered in cmd.
type Type struct {
	// Name is the config's `type` and the event's `provider`.
	Name     string
	Defaults config.Source
	// New decodes the source's own keys. It does no I/O.
	New func(config.Source) (Source, error)
	// Starter is what `init` writes and prints.
	Starter Starter
	// SampleSecret makes a random secret of the form that the CMS issues.
	SampleSecret func() string
}

// Starter describes a first source of one type.
type Starter struct {
	// Name is the source's name unless the user picks another.
	Name string
	// Variable is the environment variable that YAML reads the secret from.
	Variable string
	// YAML is the commented lines that go below the source's name, not indented.
	YAML []string
	// Steps lists what to do in the CMS, in order, given the source's public URL.
	Steps func(hookURL string) []string
}

// Source is one configured sender of webhooks. It is safe for concurrent use.
type Source interface {
	// Verify checks the raw request. Its error is a *Refusal.
	Verify(Request) error
	// Parse reads a verified request. An error means that it is unreadable.
	// When a stored body is parsed again, header is empty.
	Parse(header http.Header, body []byte) (Delivery, error)

	// Sample returns a body that the CMS could send, for `send` and the demo.
	Sample(Sample) ([]byte, error)
	// Sign returns the request that the CMS would make with that body.
	Sign(body []byte, deliveryID string, now time.Time) (Request, error)
}

// Request is a webhook as it arrived.
type Request struct {
	Header http.Header
	Body   []byte
	// Token is the path segment after the source's name, if any.
	Token string
	// Time is our clock at receipt.
	Time time.Time
}

// Delivery is a webhook, normalised.
type Delivery struct {
	// Event has Type, Reason, Site, OccurredAt (zero if the CMS gave none), Item
	// (without Key), Actor and Raw. The gateway fills in the rest.
	Event event.Event
	// Identity is the same for every delivery of one event. It is empty when
	// the body has nothing that tells it from a later, similar event.
	Identity string
	// DeliveryID is the same for every retry. It is empty unless it is as
	// trustworthy as the body.
	DeliveryID string
	// AwaitsDeploy says that visitors see the change only after the next deploy.
	AwaitsDeploy bool
	// Republished says that the body shows that the item was live before.
	Republished bool
}

// Sample describes a webhook to make up. Zero fields get plausible values.
type Sample struct {
	Type         event.Type
	Item         event.Item
	Time         time.Time
	AwaitsDeploy bool
}

// Cause classifies a refusal. The set is small, so it can label a metric.
type Cause string

// The causes of a 401.
const (
	MissingSignature Cause = "missing_signature"
	WrongSignature   Cause = "wrong_signature"
	ClockOffset      Cause = "clock_offset"
	WrongToken       Cause = "wrong_token"
)

// Refusal says why a request is not trusted. The sender is shown Message, so it
// holds no secret and nothing from the request.
type Refusal struct {
	Cause   Cause
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// CheckClock refuses a signature whose time is too far from now. Call it once
// the signature has matched, so that only real senders learn about our clock.
func CheckClock(signed, now time.Time) error {
	offset, side := signed.Sub(now.Truncate(time.Second)), "ahead of"
	if offset < 0 {
		offset, side = offset.Abs(), "behind"
	}
	if offset <= Tolerance {
		return nil
	}
	return &Refusal{Cause: ClockOffset, Message: fmt.Sprintf(
		"the signature's time is %s %s the gateway's clock, and the clock offset may be at most %s; check the server's time",
		offset, side, Tolerance)}
}

// ErrUnexpectedToken refuses a token in the path of a source that has secrets.
var ErrUnexpectedToken = &Refusal{Cause: WrongToken, Message: "this source checks signatures and takes no token; end the URL with the source's name"}
