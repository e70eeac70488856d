import logging

from moto.server import ThreadedMotoServer
from protocol import serve

logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
server.start()


def port():
    return server.get_host_and_port()[1]


serve(port)
server.stop()
