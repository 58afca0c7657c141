// Package willosig computes Willo's signature, which the gateway both checks
// on deliveries and sends to Willo's Agent Program triggers.
package willosig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"time"
)

// Header carries the signature.
const Header = "X-Willo-Signature"

// MAC returns the HMAC of a body and its timestamp, as written in the header.
func MAC(secret, timestamp string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	return mac.Sum(nil)
}

// Sign returns the value of Header for a body sent at a time.
func Sign(secret string, at time.Time, body []byte) string {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	return "t=" + timestamp + ",v1=" + hex.EncodeToString(MAC(secret, timestamp, body))
}
