// Package willosig computes Willo's signature, which the gateway both checks
// on deliveries and sends to Willo's Agent Program triggers.
package willosig

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
	"sync"
	"time"
)

// Header carries the signature.
const Header = "X-Willo-Signature"

// Key reuses HMACs, since keying one costs as much as signing a body.
type Key struct {
	macs sync.Pool
}

// NewKey takes a whole secret, with its prefix.
func NewKey(secret string) *Key {
	return &Key{macs: sync.Pool{New: func() any { return hmac.New(sha256.New, []byte(secret)) }}}
}

// MAC returns the signature of a body and its Unix time.
func (k *Key) MAC(seconds int64, body []byte) []byte {
	mac := k.macs.Get().(hash.Hash)
	defer k.macs.Put(mac)
	mac.Reset()
	scratch := append(strconv.AppendInt(make([]byte, 0, sha256.Size), seconds, 10), '.')
	mac.Write(scratch)
	mac.Write(body)
	return mac.Sum(scratch[:0])
}

// Sign returns the value of Header for a body sent at a time.
func (k *Key) Sign(at time.Time, body []byte) string {
	return "t=" + strconv.FormatInt(at.Unix(), 10) + ",v1=" + hex.EncodeToString(k.MAC(at.Unix(), body))
}
