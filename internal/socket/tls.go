package socket

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/chanmq/chanmq/adapters"
)

// ClassifyTLS makes err permanent if it says that either side refused the
// other's certificate, or that the peer does not speak TLS.
func ClassifyTLS(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: the broker's certificate is not trusted: %w", adapters.ErrDenied, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w: the broker does not speak TLS on this port: %w", adapters.ErrInvalidConfig, err)
	}
	// crypto/tls reports the peer's alerts with an unexported type.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		if alert := op.Err.Error(); strings.Contains(alert, "certificate") || strings.Contains(alert, "handshake failure") {
			return fmt.Errorf("%w: the broker refused our certificate, or wants one: %w", adapters.ErrDenied, err)
		}
	}
	return err
}
