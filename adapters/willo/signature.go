package willo

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/internal/willosig"
)

var (
	errUnsigned  = &adapters.Refusal{Cause: adapters.MissingSignature, Message: "the X-Willo-Signature header is missing"}
	errMalformed = &adapters.Refusal{Cause: adapters.WrongSignature, Message: "the X-Willo-Signature header is not of the form t=<seconds>,v1=<hex>"}
	errMismatch  = &adapters.Refusal{Cause: adapters.WrongSignature, Message: "the signature matches none of this source's secrets; if the secret was rotated, add the new one"}
)

func (s *source) Verify(request adapters.Request) error {
	if request.Token != "" {
		return adapters.ErrUnexpectedToken
	}
	header := request.Header.Get(willosig.Header)
	if header == "" {
		return errUnsigned
	}
	seconds, signatures := parseSignatures(header)
	if seconds <= 0 || len(signatures) == 0 {
		return errMalformed
	}
	for _, key := range s.keys {
		expected := key.MAC(seconds, request.Body)
		for _, signature := range signatures {
			if hmac.Equal(signature, expected) {
				return adapters.CheckClock(time.Unix(seconds, 0), request.Time)
			}
		}
	}
	return errMismatch
}

// parseSignatures skips what it does not know, so that Willo can add a scheme.
func parseSignatures(header string) (seconds int64, signatures [][]byte) {
	for part := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "t":
			seconds, _ = strconv.ParseInt(value, 10, 64)
		case "v1":
			if signature, err := hex.DecodeString(value); err == nil && len(signature) == sha256.Size {
				signatures = append(signatures, signature)
			}
		}
	}
	return seconds, signatures
}

func (s *source) Sign(body []byte, deliveryID string, now time.Time) (adapters.Request, error) {
	return adapters.Request{Body: body, Time: now, Header: http.Header{
		"Content-Type":     {"application/json"},
		"User-Agent":       {"Willo-Webhooks/1"},
		"X-Willo-Event":    {gjson.GetBytes(body, "event").Str},
		"X-Willo-Delivery": {deliveryID},
		willosig.Header:    {s.keys[0].Sign(now, body)},
	}}, nil
}
