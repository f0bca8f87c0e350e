package rabbitmq_test

import (
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/chanmq/chanmq/chanmqtest"
	"github.com/chanmq/chanmq/internal/servers"
)

const nodeMaxMessageSize = 1 << 20

// TestBroker runs, on one node, what the conformance suite leaves to each adapter.
func TestBroker(t *testing.T) {
	certs := must(servers.NewCerts(t.TempDir()))(t)
	secure := must(servers.ReservePort())(t)
	defer secure.Release()
	node := startNode(t, func(c *servers.RabbitMQConfig) {
		c.Plugins = []string{"rabbitmq_auth_mechanism_ssl"}
		for key, value := range map[string]string{
			"max_message_size":                 strconv.Itoa(nodeMaxMessageSize),
			"listeners.ssl.default":            secure.Addr(),
			"ssl_options.cacertfile":           certs.CAFile,
			"ssl_options.certfile":             certs.ServerCertFile,
			"ssl_options.keyfile":              certs.ServerKeyFile,
			"ssl_options.verify":               "verify_peer",
			"ssl_options.fail_if_no_peer_cert": "true",
			"ssl_cert_login_from":              "common_name",
			"auth_mechanisms.1":                "PLAIN",
			"auth_mechanisms.2":                "EXTERNAL",
		} {
			c.Settings[key] = value
		}
	})
	run := func(name string, test func(*host)) {
		t.Run(name, func(t *testing.T) {
			chanmqtest.CheckLeaks(t)
			test(newHost(t, node))
		})
	}

	for _, test := range []func(*host){
		testResizingKeepsOrder, testWindowCoversAllConsumers, testManySmallResizes, testStopHandsBackInOrder,
		testCloseKeepsScatteredAcks, testDelaysAreNeverEarly, testAnyMetadataSurvives, testBrowse,
		testFixedPrefetchSuitsSingleActiveConsumer, testDeclaredSingleActiveConsumer, testExistingSingleActiveConsumer,
		testSingleActiveConsumerIsNotOvertaken, testAcksOvertakeHeldMessages,
	} {
		run(nameOf(test)+"/classic", test)
		run(nameOf(test)+"/quorum", func(h *host) {
			h.cfg.Queue.Quorum = true
			test(h)
		})
	}
	for _, test := range []func(*host){
		testAutoDeleteQueueSurvivesResizing, testGatheredAcksGoOutUnprompted, testShrinkingWaitsForASlowQueue,
		testDelayedCopyReachesOneGroup, testUnheardDelayedTopicHoldsNothingUp, testDelayToLongestQueueName,
		testDelayBeyondLongestTTL,
		testDeliveryLimitDropsNothing, testBrowsingOutlastsDeliveryLimit, testBrowsingWaitsForASlowQueue,
		testBrowsingABusyQueueNeverEndsEarlyInSilence, testRemovalWaitsForASlowQueue,
		testBadMessageCostsNoOther, testBrokersOwnSizeLimit, testFullQueueRefusesOnlyTheExcess, testDeletedQueueIsNotConfirmed,
		testWildcards, testWireFormat, testOnlyUnroutedRequestsHaveNoResponders, testReplyWithNowhereToGo,
		testRefusedLogins, testLinkLostDuringLoginIsAnOutage, testSeveralURLs, testReadOnlyUser,
		testReadOnlyUserIsWarnedOfDeliveryLimit, testStreamIsRefused, testUnknownKindOfExchange, testBadQueueArgument, testSetupFailure,
		testPlainPublisher, testPlainConsumer, testCallingPlainServer, testServingPlainClient,
		testExistingQueuesAreUsedAsTheyAre, testQueueChoices, testLengthLimitIsBackPressure, testKindsOfExchange,
		testSetupRunsBeforeBindingsResume, testDeletedQueueIsDeclaredAgain, testMemoryAlarm, testTemporaryQueuesDoNotPileUp,
		testDocumentedPermissionsSuffice, testRestartIsNeverARefusal,
	} {
		run(nameOf(test), test)
	}
	run("TLS", func(h *host) { testTLS(h, secure.Addr(), certs) })
}

func nameOf(test func(*host)) string {
	_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), "_test.test")
	return name
}
