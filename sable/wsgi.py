import os
import warnings

from django.core.wsgi import get_wsgi_application

from sable.db.connections import share_connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sable.settings")
warnings.filterwarnings("ignore", message="No directory at")
share_connections()
application = get_wsgi_application()
