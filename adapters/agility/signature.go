package agility

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cmsgate/cmsgate/adapters"
)

// In canonical form, which a lookup does not have to copy.
const (
	idHeader        = "Webhook-Id"
	timestampHeader = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"
)

var (
	errUnsigned   = &adapters.Refusal{Cause: adapters.MissingSignature, Message: "a webhook-id, webhook-timestamp or webhook-signature header is missing; switch on the webhook's secure delivery"}
	errMalformed  = &adapters.Refusal{Cause: adapters.WrongSignature, Message: "the webhook-timestamp header is not a number of seconds"}
	errMismatch   = &adapters.Refusal{Cause: adapters.WrongSignature, Message: "the signature matches none of this source's secrets; if the secret was rolled, add the new one"}
	errWrongToken = &adapters.Refusal{Cause: adapters.WrongToken, Message: "the URL does not end with this source's url_token"}
)

func (s *source) Verify(request adapters.Request) error {
	if s.token != "" {
		if !s.token.Matches(request.Token) {
			return errWrongToken
		}
		return nil
	}
	if request.Token != "" {
		return adapters.ErrUnexpectedToken
	}
	for _, verifier := range s.verifiers {
		switch err := verifier.VerifyIgnoringTimestamp(request.Body, request.Header); {
		case err == nil:
			seconds, _ := strconv.ParseInt(request.Header.Get(timestampHeader), 10, 64)
			return adapters.CheckClock(time.Unix(seconds, 0), request.Time)
		case errors.Is(err, standardwebhooks.ErrRequiredHeaders):
			return errUnsigned
		case errors.Is(err, standardwebhooks.ErrInvalidHeaders):
			return errMalformed
		}
	}
	return errMismatch
}

func (s *source) Sign(body []byte, deliveryID string, now time.Time) (adapters.Request, error) {
	request := adapters.Request{Body: body, Time: now, Token: s.token.Reveal(), Header: http.Header{"Content-Type": {"application/json"}}}
	if s.token != "" {
		return request, nil
	}
	signature, err := s.verifiers[0].Sign(deliveryID, now, body)
	request.Header.Set(idHeader, deliveryID)
	request.Header.Set(timestampHeader, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(signatureHeader, signature)
	return request, err
}
